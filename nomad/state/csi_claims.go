package state

import (
	"fmt"
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

const byVolume = "volume"

var csiClaims = &table.Table[model.CSIClaim]{
	Name:     "csi_claims",
	Key:      func(c *model.CSIClaim) string { return key(c.AllocID, c.Name) },
	Modified: func(c *model.CSIClaim) uint64 { return c.ModifyIndex },
	Indexes: map[string]func(*model.CSIClaim) []string{
		byVolume: func(c *model.CSIClaim) []string { return []string{volumeKey(c.Volume)} },
		byNode:   func(c *model.CSIClaim) []string { return []string{key(c.NodeID)} },
		byStatus: func(c *model.CSIClaim) []string { return keyIf(c.Stage == model.ClaimAbandoned, statusDue) },
	},
}

// CSIClaim returns one claim.
func (v *View) CSIClaim(k model.ClaimKey) *model.CSIClaim {
	return csiClaims.Get(v.txn, key(k.AllocID, k.Name))
}

// CSIClaimsByVolume returns a volume's claims, by allocation.
func (v *View) CSIClaimsByVolume(k model.VolumeKey) []*model.CSIClaim {
	return slices.Collect(csiClaims.Scan(v.txn, byVolume, volumeKey(k)))
}

// CSIClaimsByNode returns a node's claims, by allocation.
func (v *View) CSIClaimsByNode(nodeID string) []*model.CSIClaim {
	return slices.Collect(csiClaims.Scan(v.txn, byNode, key(nodeID)))
}

// AbandonedCSIClaims returns the claims that have outlived their allocations.
func (v *View) AbandonedCSIClaims() []*model.CSIClaim {
	return slices.Collect(csiClaims.Scan(v.txn, byStatus, key(statusDue)))
}

// CSIMounts returns the claims for which the volume may be mounted on the node.
func (v *View) CSIMounts(k model.VolumeKey, nodeID string) []*model.CSIClaim {
	return slices.DeleteFunc(v.CSIClaimsByNode(nodeID), func(c *model.CSIClaim) bool { return c.Volume != k || !c.MayBeMounted() })
}

func (w *write) putClaim(claim *model.CSIClaim, stage model.ClaimStage) {
	claim = edit(claim)
	claim.Stage, claim.ModifyIndex = stage, w.index
	csiClaims.Put(w.txn, claim)
}

// claimsFollowAlloc reserves claims with the placement, and ends them with the release.
func claimsFollowAlloc(w *write, before, after *model.Allocation) {
	switch {
	case before == nil:
		for _, name := range after.CSIVolumes() {
			if volume := w.CSIVolume(after.VolumeKey(name)); volume != nil && !after.Released() {
				w.putClaim(model.NewCSIClaim(after, name, volume), model.ClaimReserved)
			}
		}
	case !before.Released() && (after == nil || after.Released()):
		for _, claim := range slices.Collect(csiClaims.Scan(w.txn, primary, key(before.ID))) {
			if node := w.Node(claim.NodeID); claim.MayBeMounted() && node != nil && node.Ready() {
				w.putClaim(claim, model.ClaimAbandoned)
			} else {
				dropClaim(w, claim)
			}
		}
	}
}

// claimsFollowNode gives up on unmounts that a silent node cannot do.
func claimsFollowNode(w *write, before, after *model.Node) {
	if before == nil || after != nil && after.Ready() {
		return
	}
	for _, claim := range w.CSIClaimsByNode(before.ID) {
		if claim.Stage == model.ClaimAbandoned {
			dropClaim(w, claim)
		}
	}
}

// dropClaim makes the detach due with the node's last mount.
func dropClaim(w *write, claim *model.CSIClaim) {
	csiClaims.Delete(w.txn, claim)
	w.capacityGrew()
	if stored := w.CSIAttachment(claim.Volume, claim.NodeID); stored != nil && stored.Stage != model.Detaching && len(w.CSIMounts(claim.Volume, claim.NodeID)) == 0 {
		attachment := edit(stored)
		attachment.Stage, attachment.Trouble = model.Detaching, ""
		w.putAttachment(attachment)
	}
}

func releaseCSIClaim(w *write, cmd *model.ReleaseCSIClaim) error {
	if claim := w.CSIClaim(cmd.ClaimKey); claim != nil {
		dropClaim(w, claim)
	}
	return nil
}

// ClaimToTake returns the claim for one of an allocation's `volume` blocks, and
// what it has to wait for, if anything, before it can be taken.
func (v *View) ClaimToTake(k model.ClaimKey) (claim *model.CSIClaim, waitingFor string, err error) {
	return v.claimToTake(k, true)
}

func (v *View) claimToTake(k model.ClaimKey, mindTwins bool) (claim *model.CSIClaim, waitingFor string, err error) {
	alloc := v.Alloc(k.AllocID)
	switch {
	case alloc == nil:
		return nil, "", model.NotFound.Errorf("allocation %s does not exist", model.ShortID(k.AllocID))
	case alloc.Released():
		return nil, "", model.Conflict.Errorf("allocation %s has ended", model.ShortID(k.AllocID))
	case !slices.Contains(alloc.CSIVolumes(), k.Name):
		return nil, "", model.Invalid.Errorf("allocation %s has no CSI volume %q", model.ShortID(k.AllocID), k.Name)
	}
	volume := v.CSIVolume(alloc.VolumeKey(k.Name))
	if volume == nil {
		return nil, "", ErrNoVolume(alloc.VolumeKey(k.Name))
	}
	if claim = v.CSIClaim(k); claim != nil && claim.MayBeMounted() {
		return claim, "", nil
	}
	claim = model.NewCSIClaim(alloc, k.Name, volume)
	if !volume.Offers(claim.Capability) {
		return nil, "", model.Invalid.Errorf("volume %q lacks the capability %s, %s", volume.ID, claim.Capability.AccessMode, claim.Capability.AttachmentMode)
	}
	storage := []*model.CSIVolume{volume}
	if mindTwins {
		storage = append(storage, v.CSITwins(volume)...)
	}
	return claim, v.claimBlocker(claim, storage), nil
}

// claimBlocker leaves out reservations: the scheduler gives a successor one while
// it waits for this claim to end.
func (v *View) claimBlocker(claim *model.CSIClaim, storage []*model.CSIVolume) string {
	var claims []*model.CSIClaim
	var attachments []*model.CSIAttachment
	for _, volume := range storage {
		claims, attachments = append(claims, v.CSIClaimsByVolume(volume.VolumeKey)...), append(attachments, v.CSIAttachments(volume.VolumeKey)...)
	}
	id := claim.Volume.ID
	for _, other := range claims {
		if other.AllocID != claim.AllocID && other.MayBeMounted() && other.Access().Excludes(claim.Access()) {
			return fmt.Sprintf("volume %q to be unmounted by %s on node %s", id, other.HolderSeenFrom(claim.Volume), model.ShortID(other.NodeID))
		}
	}
	plugin := v.CSIPlugin(claim.PluginID)
	for _, attachment := range attachments {
		here := attachment.NodeID == claim.NodeID
		if attachment.Stage == model.Detaching && (here || attachment.Access().Excludes(claim.Access())) {
			return v.attachmentWait(attachment, id)
		}
		if here && attachment.ReadOnly && !claim.ReadOnly && plugin.Attaches() && plugin.Controller.SupportsReadOnlyAttach {
			return fmt.Sprintf("the readers of volume %q on this node to end, since it is attached read-only", id)
		}
	}
	if v.externalNodeID(claim.PluginID, claim.NodeID) == "" {
		return fmt.Sprintf("CSI plugin %q to be healthy on this node", claim.PluginID)
	}
	if v.CSIControllerUnheard(claim.PluginID) {
		return fmt.Sprintf("a controller of CSI plugin %q to be healthy", claim.PluginID)
	}
	return ""
}

// CSIContextUnknown reports whether the attach must be repeated before the claim's volume is mounted. Taking the claim asks for that.
func (v *View) CSIContextUnknown(claim *model.CSIClaim) bool {
	attachment := v.CSIAttachment(claim.Volume, claim.NodeID)
	return attachment != nil && attachment.Stage == model.Attached && attachment.ContextUnknown
}

func takeCSIClaim(w *write, cmd *model.TakeCSIClaim) error {
	// The leader minds twins before it asks, in any version.
	claim, waitingFor, err := w.claimToTake(cmd.ClaimKey, w.ClusterVersion() >= 2)
	switch {
	case err != nil:
		return err
	case waitingFor != "":
		return model.Stale.Errorf("the claim is waiting for %s", waitingFor)
	}
	if w.CSIContextUnknown(claim) {
		attachment := edit(w.CSIAttachment(claim.Volume, claim.NodeID))
		attachment.Stage, attachment.ContextUnknown = model.Attaching, false
		w.putAttachment(attachment)
	}
	if claim.MayBeMounted() {
		return nil
	}
	w.putClaim(claim, model.ClaimTaken)
	if w.CSIPlugin(claim.PluginID).Attaches() && w.CSIAttachment(claim.Volume, claim.NodeID) == nil {
		w.putAttachment(&model.CSIAttachment{
			Volume: claim.Volume, NodeID: claim.NodeID, PluginID: claim.PluginID, ExternalNodeID: w.externalNodeID(claim.PluginID, claim.NodeID),
			Capability: claim.Capability, ReadOnly: claim.ReadOnly, Stage: model.Attaching, CreateIndex: w.index,
		})
	}
	return nil
}
