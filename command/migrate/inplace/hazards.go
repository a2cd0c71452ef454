package inplace

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/migrate/transfer"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var (
	readsServices = regexp.MustCompile(`\bnomadServices?\b`)
	// leasesSecret goes by the usual paths of Vault's engines for credentials and certificates.
	leasesSecret = regexp.MustCompile(`\bsecret\b[^}]*/(creds|sts|issue)/`)
)

// noteHazards names what could disturb a task during the swap. The scheduler is paused where a server is also a client.
func noteHazards(view *state.View, jobs []transfer.LiveJob, paused bool, found *transfer.Check) {
	for _, node := range view.Nodes() {
		if node.Status == api.NodeStatusDown && slices.ContainsFunc(view.AllocsByNode(node.ID), (*model.Allocation).MayRun) {
			found.Add(transfer.Ref{Kind: "node", Name: node.Name}, transfer.Warning, "it is down. Once the servers are swapped, start only Drover there: "+
				"upstream's agent would never hear that its tasks were replaced")
		}
	}
	for _, job := range jobs {
		for _, group := range job.Spec.TaskGroups {
			for _, hazard := range hazardsOf(group, paused) {
				found.Add(job.Ref, hazard.verdict, "group %q: %s", ptr.Deref(group.Name), hazard.text)
			}
		}
	}
}

type hazard struct {
	verdict transfer.Verdict
	text    string
}

func hazardsOf(group *api.TaskGroup, paused bool) (hazards []hazard) {
	add := func(verdict transfer.Verdict, text string) { hazards = append(hazards, hazard{verdict, text}) }
	if after := ptr.Deref(ptr.Deref(group.Disconnect).StopOnClientAfter); after > 0 {
		add(transfer.Warning, "it has stop_on_client_after, so swap its nodes within "+after.String()+" of the servers")
	}
	if paused && actsOn(group, readsServices) {
		add(transfer.Warning, "a template reads nomadService, and upstream drops the services of a node that is silent for 20 s; "+
			"so swap a majority of the servers together")
	}
	if actsOn(group, leasesSecret) {
		add(transfer.Warning, "a template reads a dynamic secret, whose lease upstream has not saved. Unless the file holds the lease's ID, "+
			"the secret is replaced before it expires, and its change_mode then applies")
	}
	plugins := 0
	for _, task := range group.Tasks {
		if plugin := task.CSIPluginConfig; plugin != nil {
			if plugins++; plugins == 2 {
				add(transfer.Refused, "Drover cannot adopt two CSI plugins in one group; give each a group of its own")
			}
			if strings.ContainsAny(plugin.ID, "/%") {
				add(transfer.Refused, "Drover cannot adopt a CSI plugin whose ID has / or %")
			}
		}
	}
	return hazards
}

// actsOn reports whether a template that matches would restart or signal its task at a change.
func actsOn(group *api.TaskGroup, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(group.Tasks, func(task *api.Task) bool {
		return slices.ContainsFunc(task.Templates, func(t *api.Template) bool {
			return ptr.Deref(t.ChangeMode) != "noop" && pattern.MatchString(ptr.Deref(t.EmbeddedTmpl))
		})
	})
}
