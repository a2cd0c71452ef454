package csi

import (
	"context"
	"errors"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/hashicorp/nomad/api"
	"google.golang.org/grpc"

	"github.com/drover/drover/model"
)

const probeTimeout = 10 * time.Second

// probe asks a plugin whether it is ready. Unless facts say that it is healthy,
// it also asks what the plugin is and can do.
func probe(ctx context.Context, conn *grpc.ClientConn, facts model.CSIPluginTask) (model.CSIPluginTask, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	identity := spec.NewIdentityClient(conn)
	answer, err := identity.Probe(ctx, new(spec.ProbeRequest))
	if err == nil && answer.Ready != nil && !answer.Ready.Value {
		err = errors.New("the plugin says that it is not ready")
	}
	if err != nil || facts.Healthy {
		return facts, err
	}
	err = askIdentity(ctx, identity, &facts)
	if err == nil && facts.IsController() {
		facts.Controller, err = askController(ctx, spec.NewControllerClient(conn), facts)
	}
	if err == nil && facts.IsNode() {
		facts.Node, err = askNode(ctx, spec.NewNodeClient(conn))
	}
	return facts, err
}

func askIdentity(ctx context.Context, identity spec.IdentityClient, facts *model.CSIPluginTask) error {
	info, err := identity.GetPluginInfo(ctx, new(spec.GetPluginInfoRequest))
	if err != nil {
		return err
	}
	answer, err := identity.GetPluginCapabilities(ctx, new(spec.GetPluginCapabilitiesRequest))
	if err != nil {
		return err
	}
	has := offered(answer.Capabilities, func(c *spec.PluginCapability) spec.PluginCapability_Service_Type { return c.GetService().GetType() })
	facts.Provider, facts.Version = info.Name, info.VendorVersion
	facts.RequiresController = has[spec.PluginCapability_Service_CONTROLLER_SERVICE]
	facts.RequiresTopologies = has[spec.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS]
	return nil
}

func askController(ctx context.Context, controller spec.ControllerClient, facts model.CSIPluginTask) (*api.CSIControllerInfo, error) {
	if !facts.RequiresController && facts.IsNode() {
		// A monolith need not have a controller, and then must not be asked.
		return new(api.CSIControllerInfo), nil
	}
	answer, err := controller.ControllerGetCapabilities(ctx, new(spec.ControllerGetCapabilitiesRequest))
	if err != nil {
		return nil, err
	}
	has := offered(answer.Capabilities, func(c *spec.ControllerServiceCapability) spec.ControllerServiceCapability_RPC_Type {
		return c.GetRpc().GetType()
	})
	return &api.CSIControllerInfo{
		SupportsCreateDelete:             has[spec.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME],
		SupportsAttachDetach:             has[spec.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME],
		SupportsListVolumes:              has[spec.ControllerServiceCapability_RPC_LIST_VOLUMES],
		SupportsGetCapacity:              has[spec.ControllerServiceCapability_RPC_GET_CAPACITY],
		SupportsCreateDeleteSnapshot:     has[spec.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT],
		SupportsListSnapshots:            has[spec.ControllerServiceCapability_RPC_LIST_SNAPSHOTS],
		SupportsClone:                    has[spec.ControllerServiceCapability_RPC_CLONE_VOLUME],
		SupportsReadOnlyAttach:           has[spec.ControllerServiceCapability_RPC_PUBLISH_READONLY],
		SupportsExpand:                   has[spec.ControllerServiceCapability_RPC_EXPAND_VOLUME],
		SupportsListVolumesAttachedNodes: has[spec.ControllerServiceCapability_RPC_LIST_VOLUMES_PUBLISHED_NODES],
		SupportsGet:                      has[spec.ControllerServiceCapability_RPC_GET_VOLUME],
		SupportsCondition:                has[controllerVolumeCondition],
	}, nil
}

// Version 1.14 of the specification has no name for VOLUME_CONDITION, which older plugins offer.
const (
	controllerVolumeCondition spec.ControllerServiceCapability_RPC_Type = 11
	nodeVolumeCondition       spec.NodeServiceCapability_RPC_Type       = 4
)

func askNode(ctx context.Context, node spec.NodeClient) (*api.CSINodeInfo, error) {
	answer, err := node.NodeGetCapabilities(ctx, new(spec.NodeGetCapabilitiesRequest))
	if err != nil {
		return nil, err
	}
	info, err := node.NodeGetInfo(ctx, new(spec.NodeGetInfoRequest))
	if err != nil {
		return nil, err
	}
	if info.NodeId == "" {
		return nil, errors.New("NodeGetInfo gave no node ID")
	}
	has := offered(answer.Capabilities, func(c *spec.NodeServiceCapability) spec.NodeServiceCapability_RPC_Type { return c.GetRpc().GetType() })
	return &api.CSINodeInfo{
		ID: info.NodeId, MaxVolumes: max(0, info.MaxVolumesPerNode), AccessibleTopology: topologyOf(info.AccessibleTopology),
		RequiresNodeStageVolume: has[spec.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME],
		SupportsStats:           has[spec.NodeServiceCapability_RPC_GET_VOLUME_STATS],
		SupportsExpand:          has[spec.NodeServiceCapability_RPC_EXPAND_VOLUME],
		SupportsCondition:       has[nodeVolumeCondition],
	}, nil
}

func offered[Capability any, Kind comparable](list []Capability, kind func(Capability) Kind) map[Kind]bool {
	has := map[Kind]bool{}
	for _, one := range list {
		has[kind(one)] = true
	}
	return has
}

func topologyOf(topology *spec.Topology) *api.CSITopology {
	if topology == nil {
		return nil
	}
	return &api.CSITopology{Segments: topology.Segments}
}
