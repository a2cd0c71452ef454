package conformance

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func terraform(u user) {
	job, source := u.parse("web.hcl", ""), &api.JobSubmission{Source: u.file("web.hcl"), Format: "hcl2", VariableFlags: map[string]string{"release": "one"}}
	call(u.Jobs().Info("web", nil)).fails(u, "404")
	plan := call(u.Jobs().PlanOpts(job, &api.PlanOptions{}, nil)).ok(u)
	written := call(u.Jobs().RegisterOpts(job, &api.RegisterOptions{ModifyIndex: plan.JobModifyIndex, Submission: source}, nil)).ok(u)
	u.follow(written)

	// A refresh must find no drift.
	stored := call(u.Jobs().Info("web", nil)).ok(u)
	must.Eq(u.t, written.JobModifyIndex, *stored.JobModifyIndex)
	must.Eq(u.t, source, call(u.Jobs().Submission("web", int(*stored.Version), nil)).ok(u))
	drift := call(u.Jobs().PlanOpts(job, &api.PlanOptions{Diff: true}, nil)).ok(u).Diff
	must.SliceEmpty(u.t, append(drift.Fields, drift.TaskGroups[0].Fields...))
	must.Eq(u.t, "None", drift.TaskGroups[0].Tasks[0].Type)

	_, err := u.Namespaces().Delete(u.namespace, nil)
	must.ErrorContains(u.t, err, "has non-terminal jobs")
	call(u.Jobs().DeregisterOpts("web", &api.DeregisterOptions{Purge: true}, nil)).ok(u)
	call(u.Jobs().Info("web", nil)).fails(u, "404")

	terraformACLs(u)
	terraformSettings(u)
	terraformVolumes(u)
	u.until("the namespace to go", func() bool {
		_, err := u.Namespaces().Delete(u.namespace, nil)
		if err != nil {
			must.ErrorContains(u.t, err, "has non-terminal jobs")
		}
		return err == nil
	})
	call(u.Namespaces().Info(u.namespace, nil)).fails(u, "404")
}

func terraformACLs(u user) {
	policy := &api.ACLPolicy{Name: "managed", Rules: u.file("reader.hcl"), JobACL: &api.JobACL{Namespace: "default", JobID: "web"}}
	u.ok(u.ACLPolicies().Upsert(policy, nil))
	storedPolicy := call(u.ACLPolicies().Info(policy.Name, nil)).ok(u)
	must.Eq(u.t, policy.Rules, storedPolicy.Rules)
	must.Eq(u.t, policy.JobACL, storedPolicy.JobACL)

	role := call(u.ACLRoles().Create(&api.ACLRole{Name: "managed", Policies: []*api.ACLRolePolicyLink{{Name: policy.Name}}}, nil)).ok(u)
	role.Description = "changed"
	call(u.ACLRoles().Update(role, nil)).ok(u)
	must.Eq(u.t, "changed", call(u.ACLRoles().Get(role.ID, nil)).ok(u).Description)

	token := call(u.ACLTokens().Create(&api.ACLToken{Type: "client", Roles: []*api.ACLTokenRoleLink{{ID: role.ID}}}, nil)).ok(u)
	call(u.ACLTokens().Update(&api.ACLToken{AccessorID: token.AccessorID, Name: "changed", Type: "client", Roles: token.Roles}, nil)).ok(u)
	storedToken := call(u.ACLTokens().Info(token.AccessorID, nil)).ok(u)
	must.Eq(u.t, "changed", storedToken.Name)
	must.Eq(u.t, token.SecretID, storedToken.SecretID)

	u.ok(u.ACLTokens().Delete(token.AccessorID, nil))
	u.ok(u.ACLRoles().Delete(role.ID, nil))
	u.ok(u.ACLPolicies().Delete(policy.Name, nil))
	call(u.ACLTokens().Info(token.AccessorID, nil)).fails(u, "404")
	call(u.ACLRoles().Get(role.ID, nil)).fails(u, "404")
	call(u.ACLPolicies().Info(policy.Name, nil)).fails(u, "404")
}

func terraformSettings(u user) {
	pool := &api.NodePool{Name: "managed", Meta: map[string]string{"a": "b"}}
	u.ok(u.NodePools().Register(pool, nil))
	must.Eq(u.t, pool.Meta, call(u.NodePools().Info(pool.Name, nil)).ok(u).Meta)
	u.ok(u.NodePools().Delete(pool.Name, nil))
	call(u.NodePools().Info(pool.Name, nil)).fails(u, "404")

	variable := &api.Variable{Namespace: u.namespace, Path: "managed/db", Items: api.VariableItems{"user": "shop"}}
	call(u.Variables().Create(variable, nil)).ok(u)
	must.Eq(u.t, variable.Items, call(u.Variables().Read(variable.Path, nil)).ok(u).Items)
	u.ok(u.Variables().Delete(variable.Path, nil))
	must.Nil(u.t, call(u.Variables().Peek(variable.Path, nil)).ok(u))

	config := call(u.Operator().SchedulerGetConfiguration(nil)).ok(u).SchedulerConfig
	config.SchedulerAlgorithm = api.SchedulerAlgorithmSpread
	call(u.Operator().SchedulerSetConfiguration(config, nil)).ok(u)
	must.Eq(u.t, config.SchedulerAlgorithm, call(u.Operator().SchedulerGetConfiguration(nil)).ok(u).SchedulerConfig.SchedulerAlgorithm)
}

func terraformVolumes(u user) {
	host := call(u.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{
		Namespace: u.namespace, Name: "managed", PluginID: "mkdir", NodePool: api.NodePoolDefault,
		RequestedCapabilities: []*api.HostVolumeCapability{{AccessMode: "single-node-writer", AttachmentMode: "file-system"}},
	}}, nil)).ok(u).Volume
	u.until("the host volume", func() bool { return call(u.HostVolumes().Get(host.ID, nil)).ok(u).State == api.HostVolumeStateReady })
	call(u.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: host.ID}, nil)).ok(u)
	call(u.HostVolumes().Get(host.ID, nil)).fails(u, "404")

	must.NoError(u.t, u.site.awaitPlugin())
	volume := &api.CSIVolume{
		Namespace: u.namespace, ID: "managed", Name: "managed", PluginID: "test",
		RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: "single-node-writer", AttachmentMode: "file-system"}},
	}
	volume.ExternalID = call(u.CSIVolumes().Create(volume, nil)).ok(u)[0].ExternalID
	must.NoError(u.t, u.CSIVolumes().Deregister(volume.ID, true, nil))
	call(u.CSIVolumes().Info(volume.ID, nil)).fails(u, "404")
	u.ok(u.CSIVolumes().Register(volume, nil))
	must.Eq(u.t, volume.ExternalID, call(u.CSIVolumes().Info(volume.ID, nil)).ok(u).ExternalID)
	must.NoError(u.t, u.CSIVolumes().DeleteOpts(&api.CSIVolumeDeleteRequest{ExternalVolumeID: volume.ID}, nil))
	call(u.CSIVolumes().Info(volume.ID, nil)).fails(u, "404")
}

func nomadPack(u user) {
	call(u.Namespaces().Info(u.namespace, nil)).ok(u)
	must.SliceEmpty(u.t, call(u.Variables().PrefixList("pack", nil)).ok(u))
	job := u.parse("web.hcl", "")
	job.SetMeta("pack.name", "shop")
	plan := call(u.Jobs().PlanOpts(job, &api.PlanOptions{Diff: true}, nil)).ok(u)
	must.Eq(u.t, "Added", plan.Diff.Type)
	must.Eq(u.t, 1, plan.Annotations.DesiredTGUpdates["app"].Place)

	register := func(index uint64) result[*api.JobRegisterResponse] {
		return call(u.Jobs().RegisterOpts(job, &api.RegisterOptions{EnforceIndex: true, ModifyIndex: index}, nil))
	}
	register(7).fails(u, "Enforcing job modify index 7: job does not exist")
	written := register(plan.JobModifyIndex).ok(u)
	register(0).fails(u, "Enforcing job modify index 0: job already exists")
	register(1).fails(u, fmt.Sprint("Enforcing job modify index 1: job exists with conflicting job modify index: ", written.JobModifyIndex))
	u.follow(written)

	listed := call(u.Jobs().ListOptions(&api.JobListOptions{Fields: &api.JobListFields{Meta: true}}, nil)).ok(u)
	must.Len(u.t, 1, listed)
	must.Eq(u.t, "shop", listed[0].Meta["pack.name"])
	must.Eq(u.t, "shop", call(u.Jobs().Info("web", nil)).ok(u).Meta["pack.name"])
	u.evaluated(call(u.Jobs().DeregisterOpts("web", &api.DeregisterOptions{Purge: true, Global: true}, nil)).ok(u))
	must.SliceEmpty(u.t, call(u.Jobs().PrefixList("web")).ok(u))
}

func levant(u user) {
	must.SliceEmpty(u.t, call(u.Jobs().Validate(u.parse("web.hcl", ""), nil)).ok(u).ValidationErrors)
	u.runWeb()
	next := u.parse("web.hcl", `release = "two"`)
	must.Eq(u.t, "Edited", call(u.Jobs().Plan(next, true, nil)).ok(u).Diff.Type)
	eval := u.evaluated(call(u.Jobs().Register(next, nil)).ok(u).EvalID)
	must.MapEmpty(u.t, eval.FailedTGAllocs)
	must.Eq(u.t, eval.DeploymentID, call(u.Jobs().LatestDeployment("web", nil)).ok(u).ID)
	u.deployment(eval.DeploymentID, func(d *api.Deployment) bool { return d.TaskGroups["app"].HealthyAllocs == 1 })
	canary := call(u.Deployments().Allocations(eval.DeploymentID, nil)).ok(u)[0]
	must.SliceNotEmpty(u.t, call(u.Allocations().Info(canary.ID, nil)).ok(u).TaskStates["main"].Events)
	call(u.Deployments().PromoteAll(eval.DeploymentID, nil)).ok(u)
	u.deployment(eval.DeploymentID, successful)

	call(u.Jobs().Register(u.parse("report.hcl", ""), nil)).ok(u)
	child := call(u.Jobs().Dispatch("report", map[string]string{"day": "1"}, []byte("hi"), "", nil)).ok(u)
	must.Eq(u.t, child.DispatchedJobID, u.evaluated(child.EvalID).JobID)
	must.Len(u.t, 1, call(u.Evaluations().Allocations(child.EvalID, nil)).ok(u))
	call(u.Jobs().Register(u.parse("nightly.hcl", ""), nil)).ok(u)
	must.StrHasPrefix(u.t, "nightly/periodic-", u.evaluated(call(u.Jobs().PeriodicForce("nightly", nil)).ok(u)).JobID)
}

// ansible is not built on the api module: it posts, and hands back the JSON that it got.
func ansible(u user) {
	parsed := encode(u.send(http.MethodPost, "jobs/parse", encode(map[string]any{"JobHCL": u.file("report.hcl"), "Canonicalize": false})))
	u.has(u.send(http.MethodPost, "validate/job", `{"Job":`+parsed+`}`), "Error", "")
	u.has(u.send(http.MethodPost, "job/report/plan", `{"Job":`+parsed+`,"Diff":true,"PolicyOverride":false}`), "Diff.Type", "Added")
	u.send(http.MethodPost, "jobs", `{"Job":`+parsed+`}`)
	u.has(u.send(http.MethodGet, "jobs", ""), "0.ID", "report")
	u.has(u.send(http.MethodPost, "job/report/plan", `{"Job":`+parsed+`,"Diff":true}`), "Diff.Type", "None")

	u.send(http.MethodDelete, "job/report", "")
	stopped := encode(u.send(http.MethodGet, "job/report", ""))
	must.StrContains(u.t, stopped, `"Stop":true`)
	u.send(http.MethodPost, "jobs", `{"Job":`+strings.Replace(stopped, `"Stop":true`, `"Stop":false`, 1)+`}`)
	u.has(u.send(http.MethodGet, "job/report", ""), "Status", "running")
}

// send returns the JSON of a request that must succeed, or else its text.
func (u user) send(method, path, body string, headers ...string) any {
	u.t.Helper()
	if !strings.Contains(path, "?") {
		path += "?namespace=" + u.namespace
	}
	response, err := u.site.open(u.t.Context(), method, path, body, headers...)
	must.NoError(u.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must.NoError(u.t, err)
	must.Eq(u.t, http.StatusOK, response.StatusCode, must.Sprintf("%s %s: %s", method, path, text))
	if value, err := decode(text); err == nil {
		return value
	}
	return string(text)
}

func (u user) has(answer any, path, want string) {
	u.t.Helper()
	got, found := field(answer, path)
	must.True(u.t, found && got == want, must.Sprintf("want %s to be %q in %s", path, want, encode(answer)))
}
