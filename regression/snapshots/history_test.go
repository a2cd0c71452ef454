package snapshots

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	still   = "update { max_parallel = 0 }\n"
	listed  = "service {\nname = \"listed\"\nprovider = \"nomad\"\n}\n"
	many    = "multi-node-multi-writer"
	noRetry = "restart { attempts = 0 }\nreschedule {\nattempts = 0\nunlimited = false\n}\n"
)

// stories do all that makes upstream write an entry. Each has a cluster of its own.
var stories = map[string]func(*history){
	"objects": func(h *history) {
		h.fillSettings()
		h.fillACLs()
		h.changeVariables()
		h.changeSettings()
		h.changeACLs()
		h.Server().Restart()
		h.Leader()
		h.changeVersions()
		h.changeKeys()
		h.put("system/gc", nil, nil)
	},
	"jobs": func(h *history) {
		h.fill()
		h.changeJobs()
		h.fillReplacements()
		h.preempt()
		h.collect("jobs?prefix=ticking")
	},
	"deployments": func(h *history) {
		h.AddClient("")
		h.deploy()
		h.collect("deployments?filter=" + url.QueryEscape(`JobID == "app"`))
	},
	"races": (*history).race,
	"volumes": func(h *history) {
		h.AddClient(clientConfig)
		storage := h.CSI()
		h.fillVolumes(storage)
		h.changeVolumes(storage)
	},
	"plugins": func(h *history) {
		h.AddClient("")
		h.strand(h.CSI())
	},
	"refused": func(h *history) {
		h.AddClient(clientConfig)
		h.comeAndGo(h.CSI())
	},
	"host-volumes": func(h *history) {
		if h.minor >= 10 {
			h.AddClient("")
			h.fillHostVolumes(h.CSI())
			h.changeHostVolumes()
		}
	},
	"nodes": func(h *history) {
		h.changeNodes()
		h.restore()
	},
}

// try makes a write that upstream may refuse, some only after they are in its log.
func (h *history) try(path string, body any) {
	if _, err := h.API().Raw().Write("/v1/"+path, body, nil, nil); err != nil {
		h.t.Logf("%s: %.200v", path, err)
	}
	h.keep()
}

func (h *history) remove(path string) {
	if _, err := h.API().Raw().Delete("/v1/"+path, nil, nil); err != nil {
		h.t.Logf("%s: %.200v", path, err)
	}
	h.keep()
}

func (h *history) get(path string, answer any) {
	h.t.Helper()
	_, err := h.API().Raw().Query("/v1/"+path, answer, nil)
	must.NoError(h.t, err)
}

func (h *history) changeSettings() {
	var scheduler api.SchedulerConfigurationResponse
	h.get("operator/scheduler/configuration", &scheduler)
	config := scheduler.SchedulerConfig
	config.SchedulerAlgorithm = "binpack"
	h.try("operator/scheduler/configuration?cas=1", config)
	config.PreemptionConfig.ServiceSchedulerEnabled = true
	h.put(fmt.Sprint("operator/scheduler/configuration?cas=", config.ModifyIndex), config, nil)
	var autopilot api.AutopilotConfiguration
	h.get("operator/autopilot/configuration", &autopilot)
	autopilot.MaxTrailingLogs = 444
	h.put(fmt.Sprint("operator/autopilot/configuration?cas=", autopilot.ModifyIndex), &autopilot, nil)
	autopilot.MaxTrailingLogs = 555
	h.try("operator/autopilot/configuration?cas=1", &autopilot)

	for _, description := range []string{"first", "second", "second"} {
		h.put("namespace/brief", api.Namespace{Name: "brief", Description: description}, nil)
		h.put("node/pool/brief", api.NodePool{Name: "brief", Description: description}, nil)
	}
	h.put("var/held?namespace=brief", api.Variable{Namespace: "brief", Path: "held", Items: api.VariableItems{"a": "b"}}, nil)
	h.remove("namespace/brief")
	h.remove("var/held?namespace=brief")
	h.register(job("guest", "service", "namespace = \"brief\"\nnode_pool = \"brief\"", "", sleeper))
	h.remove("namespace/brief")
	h.remove("node/pool/brief")
	h.remove("job/guest?namespace=brief")
	for _, path := range []string{"node/pool/brief", "namespace/brief", "namespace/team", "node/pool/gpu", "namespace/none", "node/pool/none", "node/pool/default"} {
		h.remove(path)
	}
}

func (h *history) changeACLs() {
	var role api.ACLRole
	var token api.ACLToken
	for _, description := range []string{"first", "second", "second"} {
		h.put("acl/policy/brief", api.ACLPolicy{Name: "brief", Description: description, Rules: `node { policy = "read" }`}, nil)
		role.Name, role.Description, role.Policies = "brief", description, []*api.ACLRolePolicyLink{{Name: "brief"}}
		h.put(strings.TrimSuffix("acl/role/"+role.ID, "/"), role, &role)
		token.Name, token.Type, token.Roles = description, "client", []*api.ACLTokenRoleLink{{ID: role.ID}}
		h.put(strings.TrimSuffix("acl/token/"+token.AccessorID, "/"), &token, &token)
	}
	h.try("acl/role", api.ACLRole{Name: "brief", Policies: role.Policies})
	h.put("acl/token", &api.ACLToken{Name: "short", Type: "management", ExpirationTTL: time.Second}, nil)
	var once api.OneTimeTokenUpsertResponse
	h.put("acl/token/onetime", nil, &once)
	h.put("acl/token/onetime/exchange", api.OneTimeTokenExchangeRequest{OneTimeSecretID: once.OneTimeToken.OneTimeSecretID}, nil)
	h.put("acl/token/onetime", nil, nil)
	h.remove("acl/policy/brief")
	h.remove("acl/role/" + role.ID)
	h.remove("acl/role/" + role.ID)
	h.remove("acl/token/" + token.AccessorID)
	h.try("acl/bootstrap", nil)
	var self api.ACLToken
	h.get("acl/token/self", &self)
	h.File(h.Server().Name+"/data/server/acl-bootstrap-reset", fmt.Sprint(self.CreateIndex))
	h.put("acl/bootstrap", nil, nil)
}

func (h *history) changeVariables() {
	with := func(value string, lock *api.VariableLock) api.Variable {
		return api.Variable{Path: "v", Items: api.VariableItems{"key": value}, Lock: lock}
	}
	var stored api.Variable
	h.try("var/v?cas=7", with("not there", nil))
	h.remove("var/v?cas=7")
	h.remove("var/v?cas=0")
	h.put("var/v?cas=0", with("new", nil), nil)
	h.try("var/v?cas=0", with("there already", nil))
	h.put("var/v", with("new", nil), nil)
	h.put("var/v", with("changed", nil), &stored)
	h.try("var/v?cas=7", with("stale", nil))
	h.put(fmt.Sprint("var/v?cas=", stored.ModifyIndex), with("checked", nil), nil)
	h.remove("var/v?cas=7")
	h.remove("var/v?cas=0")

	lock := &api.VariableLock{TTL: "1h", LockDelay: "1s"}
	other := &api.VariableLock{ID: "11111111-2222-3333-4444-555555555555", TTL: "1h"}
	h.try("var/v?lock-release", api.Variable{Path: "v", Lock: other})
	h.put("var/v?lock-acquire", with("locked", lock), &stored)
	h.try("var/v?lock-acquire", with("second", lock))
	h.try("var/v?lock-acquire", with("again", stored.Lock))
	h.try("var/v", with("without the lock", nil))
	h.try("var/v", with("with another lock", other))
	h.try("var/v", with("with the lock", stored.Lock))
	held := stored.Lock
	h.get("var/v", &stored)
	h.try(fmt.Sprint("var/v?cas=", stored.ModifyIndex), with("checked, without the lock", nil))
	h.try(fmt.Sprint("var/v?cas=", stored.ModifyIndex), with("checked, with the lock", held))
	h.try("var/v?lock-renew", api.Variable{Path: "v", Lock: held})
	h.remove("var/v")
	h.get("var/v", &stored)
	h.remove(fmt.Sprint("var/v?cas=", stored.ModifyIndex))
	h.try("var/v?lock-release", api.Variable{Path: "v", Lock: other})
	h.try("var/v?lock-release", api.Variable{Path: "v", Lock: held})
	h.try("var/v", with("with a lock that is over", held))
	h.try("var/v?lock-release", api.Variable{Path: "v", Lock: held})
	h.get("var/v", &stored)
	h.remove(fmt.Sprint("var/v?cas=", stored.ModifyIndex))
	h.remove("var/v")
	h.try("var/v?lock-release", api.Variable{Path: "v", Lock: held})
	h.put("var/runs-out?lock-acquire", api.Variable{Path: "runs-out", Items: api.VariableItems{"a": "b"}, Lock: &api.VariableLock{TTL: "10s", LockDelay: "1s"}}, nil)
}

func (h *history) changeVersions() {
	// It is never placed, and has more versions than upstream keeps.
	many := func(n int, group string) {
		group = still + group
		text := job("many", "service", fmt.Sprintf("datacenters = [\"none\"]\nmeta { n = %d }", n), group, sleeper)
		parsed, err := h.API().Jobs().ParseHCL(text, false)
		must.NoError(h.t, err)
		h.put("jobs", api.JobRegisterRequest{Job: parsed, Submission: &api.JobSubmission{Source: text, Format: "hcl2"}}, nil)
	}
	tag := func(name string, version uint64) {
		if h.minor >= 9 {
			h.try("job/many/versions/"+name+"/tag", api.TagVersionRequest{Version: version, Description: fmt.Sprint("of ", version)})
		}
	}
	const scaling = "scaling { max = 9 }"
	many(0, scaling)
	h.try("job/many/stable", api.JobStabilityRequest{JobID: "many", JobVersion: 0, Stable: true})
	many(1, scaling)
	h.MustRun("job", "run", "-detach", h.JobFile(job("plain", "service", "meta { source = true }", still, sleeper)))
	tag("kept", 1)
	many(2, "")
	tag("kept", 2)
	tag("other", 1)
	tag("brief", 2)
	tag("none", 77)
	many(3, scaling)
	h.remove("job/many/versions/brief/tag")
	h.remove("job/many/versions/none/tag")
	for n := 4; n < 10; n++ {
		many(n, scaling)
	}
	many(9, scaling)
	tag("last", 9)
	h.register(job("plain", "service", "", still, sleeper))
	h.put("job/many/revert", api.JobRevertRequest{JobID: "many", JobVersion: 7}, nil)
	tag("scaled", 10)
	h.put("job/many/scale", api.ScalingRequest{Target: map[string]string{"Job": "many", "Group": "g"}, Count: new(int64(3))}, nil)
	for n := range 22 {
		_, _, err := h.API().Jobs().Scale("many", "g", nil, fmt.Sprint("event ", n), n%2 == 0, nil, nil)
		must.NoError(h.t, err)
	}
	h.put("job/many/evaluate", api.JobEvaluateRequest{JobID: "many"}, nil)
	tag("stopped", 11)
	h.remove("job/many")
	h.remove("job/many")
	many(10, scaling)
	// Upstream makes an older version the latest when its stability is set.
	h.try("job/many/stable", api.JobStabilityRequest{JobID: "many", JobVersion: 11, Stable: true})
	h.try("job/many/stable", api.JobStabilityRequest{JobID: "many", JobVersion: 11})
	many(12, scaling)
	many(13, "")
	h.remove("job/many?purge=true")
	many(11, scaling)
	h.remove("job/none")
	h.remove("job/none?purge=true")
}

func (h *history) changeJobs() {
	h.register(job("ticking", "batch", "periodic { crons = [\"*/2 * * * * * *\"] }", "", harness.ShellTask("true")))
	h.register(job("once-each", "sysbatch", "", "", harness.ShellTask("true")))
	h.register(job("both", "batch", "periodic { crons = [\"0 0 29 2 *\"] }\nparameterized {}", "", harness.ShellTask("true")))
	h.put("job/both/dispatch", api.JobDispatchRequest{JobID: "both"}, nil)
	h.register(job("nightly", "batch", "periodic { crons = [\"0 1 29 2 *\"] }", "", harness.ShellTask("true")))
	h.put("job/failed/evaluate", api.JobEvaluateRequest{JobID: "failed", EvalOptions: api.EvalOptions{ForceReschedule: true}}, nil)
	h.AwaitAllocs(2, "failed", "failed")
	h.AwaitAllocs(1, "once-each", "complete")
	h.Await("a launch", func() bool {
		launched, _, _ := h.API().Jobs().PrefixList("ticking/")
		return len(launched) > 0
	})
	h.remove("job/ticking")
	h.register(job("ticking", "batch", "periodic { crons = [\"0 0 29 2 *\"] }", "", harness.ShellTask("true")))
	h.register(job("ticking", "batch", "periodic {\ncrons = [\"0 0 29 2 *\"]\nenabled = false\n}", "", harness.ShellTask("true")))
	h.try("job/ticking/periodic/force", nil)
	h.remove("job/ticking")
	h.remove("job/nightly?purge=true")
	h.remove("job/on-demand")
	h.register(job("finished", "batch", "meta { again = true }", "", harness.ShellTask("true")))
	h.register(job("retired", "service", "", still, sleeper))
	h.register(job("everywhere", "system", "meta { again = true }", "update { min_healthy_time = \"10ms\" }", sleeper))
	h.AwaitAllocs(1, "retired", "running")
	h.remove("job/retired?purge=true&no_shutdown_delay=true")
	h.register(job("retired", "service", "", still, sleeper))

	h.pauseScheduler(h.Cluster, true)
	var evals [2]api.JobRegisterResponse
	for i := range evals {
		h.put("job/unfinished/evaluate", api.JobEvaluateRequest{JobID: "unfinished"}, &evals[i])
	}
	h.register(job("unplanned", "service", "", "", sleeper))
	h.MustRun("eval", "delete", "-yes", evals[0].EvalID)
	h.keep()
	h.MustRun("eval", "delete", "-yes", "-filter", `JobID == "unplanned" or (JobID == "unfinished" and Status == "pending")`)
	h.keep()
	h.pauseScheduler(h.Cluster, false)
	h.put("system/reconcile/summaries", nil, nil)
}

func (h *history) deployment(id string, version uint64, done func(*api.Deployment) bool) (latest *api.Deployment) {
	h.t.Helper()
	h.Await(fmt.Sprint("the deployment of ", id, " in version ", version), func() bool {
		latest, _, _ = h.API().Jobs().LatestDeployment(id, nil)
		return latest != nil && latest.JobVersion == version && done(latest)
	})
	h.keep()
	return latest
}

func (h *history) deploy() {
	is := func(status string) func(*api.Deployment) bool {
		return func(d *api.Deployment) bool { return d.Status == status }
	}
	app := func(jobBlocks, update, task string) {
		group := noRetry + "count = 2\nupdate {\nmax_parallel = 2\nmin_healthy_time = \"10ms\"\n" + update + "\n}\nservice {\nname = \"app\"\nprovider = \"nomad\"\n}\n"
		h.register(job("app", "service", jobBlocks+"\ngroup \"side\" {\n"+noRetry+"update {\nmin_healthy_time = \"10ms\"\n"+update+"\n}\ntask \"main\" {\n"+task+"\n}\n}", group, task))
	}
	healthy := func(d *api.Deployment) bool {
		return d.TaskGroups["g"].HealthyAllocs > 0 && d.TaskGroups["side"].HealthyAllocs > 0
	}
	const broken = "driver = \"raw_exec\"\nconfig { command = \"/none\" }"
	h.register(job("late", "service", "", "update {\nmin_healthy_time = \"1s\"\nhealthy_deadline = \"2s\"\nprogress_deadline = \"8s\"\ncanary = 1\n}\nrestart { attempts = 0 }\nreschedule { delay = \"5s\" }", broken+"\nkill_timeout = \"1s\""))
	h.register(job("other", "service", "", "update { health_check = \"manual\" }", sleeper))
	app("", "auto_revert = true", sleeper)
	h.deployment("app", 0, is("successful"))
	app("priority = 51", "auto_revert = true", sleeper)
	h.deployment("app", 1, is("successful"))
	app("", "auto_revert = true\ncanary = 1\nhealthy_deadline = \"60s\"\nprogress_deadline = \"0s\"", broken)
	h.deployment("app", 3, is("successful"))
	app("", "canary = 1", harness.ShellTask("exec sleep 3601"))
	d := h.deployment("app", 4, healthy)
	h.put("deployment/pause/"+d.ID, api.DeploymentPauseRequest{DeploymentID: d.ID, Pause: true}, nil)
	h.put("deployment/pause/"+d.ID, api.DeploymentPauseRequest{DeploymentID: d.ID}, nil)
	h.put("deployment/promote/"+d.ID, api.DeploymentPromoteRequest{DeploymentID: d.ID, Groups: []string{"side"}}, nil)
	h.put("deployment/fail/"+d.ID, api.DeploymentFailRequest{DeploymentID: d.ID}, nil)

	app("", "canary = 1\nhealth_check = \"manual\"\nauto_revert = true", harness.ShellTask("exec sleep 3602"))
	d = h.deployment("app", 5, func(d *api.Deployment) bool { return len(d.TaskGroups["g"].PlacedCanaries) > 0 })
	promote := api.DeploymentPromoteRequest{DeploymentID: d.ID, All: true}
	h.try("deployment/promote/"+d.ID, promote)
	judge := func(good, bad []string) {
		h.try("deployment/allocation-health/"+d.ID, api.DeploymentAllocHealthRequest{DeploymentID: d.ID, HealthyAllocationIDs: good, UnhealthyAllocationIDs: bad})
	}
	judge([]string{d.TaskGroups["g"].PlacedCanaries[0], h.AwaitAllocs(1, "other", "running")[0].ID}, nil)
	judge(d.TaskGroups["g"].PlacedCanaries, nil)
	h.try("deployment/promote/"+d.ID, promote)
	judge(nil, slices.Concat(d.TaskGroups["g"].PlacedCanaries, d.TaskGroups["side"].PlacedCanaries))
	h.deployment("app", 6, is("successful"))

	app("", "canary = 1\nauto_promote = true", harness.ShellTask("exec sleep 3603"))
	h.deployment("app", 7, is("successful"))
	app("", "canary = 1", harness.ShellTask("exec sleep 3604"))
	h.deployment("app", 8, is("running"))
	app("", "canary = 1", harness.ShellTask("exec sleep 3605"))
	h.deployment("app", 9, is("running"))
	var services []api.ServiceRegistration
	h.get("service/app", &services)
	h.remove("service/app/" + url.PathEscape(services[0].ID))
	h.remove("job/app")
	h.deployment("app", 9, is("cancelled"))
	h.remove("job/app?purge=true")
}

// entryPlan is the type of a plan in upstream's log.
const entryPlan = 13

// race repeats plans whose deployments have ended, and then plans whose job, allocations and evaluations are gone.
func (h *history) race() {
	client := h.AddClient("")
	const quick = "update { min_healthy_time = \"10ms\" }"
	successful := func(d *api.Deployment) bool { return d.Status == api.DeploymentStatusSuccessful }
	h.register(job("app", "service", "", "update { health_check = \"manual\" }", sleeper))
	h.deployment("app", 0, func(*api.Deployment) bool { return true })
	h.register(job("app", "service", "", quick, harness.ShellTask("exec sleep 3601")))
	h.deployment("app", 1, successful)
	h.register(job("gone", "service", "", still, sleeper))
	h.AwaitAllocs(1, "gone", "running")
	h.remove("job/gone")
	h.AwaitAllocs(1, "gone", "complete")
	h.pauseScheduler(h.Cluster, true)
	client.PowerOff()
	h.repeat(entryPlan)
	h.remove("job/gone?purge=true")
	h.repeat(entryPlan)
	h.remove("job/app?purge=true")
	h.MustRun("eval", "delete", "-yes", "-filter", `JobID == "app"`)
	h.repeat(entryPlan)
}

func (h *history) changeVolumes(storage *harness.CSI) {
	register := func(name, mode, more string) {
		h.t.Logf("%.200s", h.Run("volume", "register", storage.VolumeFile(name, mode, fmt.Sprintf("external_id = %q\n%s", storage.Provision(name), more))).Stderr)
		h.keep()
	}
	register("shared", many, "context { a = \"b\" }")
	register("shared", many, "context { a = \"c\" }\nsecrets { a = \"b\" }")
	register("unused", many, "")
	register("read", many, "")
	register("contested", "single-node-writer", "")
	register("disk", "single-node-writer", "secrets { password = \"other\" }\nparameters { tier = \"fast\" }\nmount_options {\nfs_type = \"ext4\"\nmount_flags = [\"noatime\"]\n}")
	h.register(job("writer", "service", "", harness.CSIVolumeBlock("shared", many, "")+still+held, storage.Consumer(0)))
	h.AwaitAllocs(1, "writer", "running")
	h.register(job("reader", "service", "", harness.CSIVolumeBlock("read", many, "read_only = true")+still+held, storage.Consumer(0)))
	h.AwaitAllocs(1, "reader", "running")
	// These are all placed before any has its claim, and upstream rejects the later claims.
	rivals := map[string]string{"first": "", "second": "", "third": "read_only = true"}
	h.pauseScheduler(h.Cluster, true)
	for id, more := range rivals {
		h.register(job(id, "service", "", harness.CSIVolumeBlock("contested", "single-node-writer", more)+still+held, storage.Consumer(0)))
	}
	h.pauseScheduler(h.Cluster, false)
	h.Await("a claim", func() bool {
		volume, _, err := h.API().CSIVolumes().Info("contested", nil)
		return err == nil && len(volume.ReadAllocs)+len(volume.WriteAllocs) > 0
	})
	h.remove("volume/csi/shared")
	h.remove("volume/csi/shared?force=true")
	h.remove("volume/csi/none")
	h.remove("volume/csi/unused")
	h.remove("plugin/csi/" + harness.CSIPluginID)
	h.remove("job/reader")
	h.remove("job/writer?purge=true")
	h.remove("job/db")
	for id := range rivals {
		h.remove("job/" + id)
	}
	for _, id := range []string{"shared", "disk"} {
		h.Await("the release of "+id, func() bool {
			volume, _, err := h.API().CSIVolumes().Info(id, nil)
			return err == nil && len(volume.ReadAllocs)+len(volume.WriteAllocs) == 0
		})
	}
	h.remove("volume/csi/disk/delete")
	h.remove("volume/csi/contested?force=true")
}

func (h *history) changeHostVolumes() {
	const host = "type = \"host\"\nname = \"brief\"\ncapability {\naccess_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n}\n"
	h.MustRun("volume", "create", h.File("brief.hcl", host+"plugin_id = \"mkdir\""))
	h.MustRun("volume", "register", h.File("given.hcl", strings.Replace(host, "brief", "given", 1)+fmt.Sprintf("host_path = \"/usr\"\nnode_id = %q", h.Clients()[0].AwaitNode("ready").ID)))
	var volumes []api.HostVolumeStub
	h.get("volumes?type=host", &volumes)
	for _, volume := range volumes {
		if volume.Name == "brief" {
			h.MustRun("volume", "create", h.File("brief.hcl", host+fmt.Sprintf("plugin_id = \"mkdir\"\nid = %q\ncapacity_max = \"1GiB\"", volume.ID)))
			h.keep()
		}
		h.remove("volume/host/" + volume.ID)
	}
}

func (h *history) preempt() {
	h.put("operator/scheduler/configuration", api.SchedulerConfiguration{PreemptionConfig: api.PreemptionConfig{ServiceSchedulerEnabled: true}}, nil)
	const big = sleeper + "\nresources { cpu = 60000 }"
	h.register(job("meek", "service", "priority = 10", still, big))
	h.AwaitAllocs(1, "meek", "running")
	h.register(job("bold", "service", "priority = 90", still, big))
	h.AwaitAllocs(1, "bold", "running")
	h.remove("job/bold")
	h.AwaitAllocs(1, "meek", "running")
	h.remove("job/meek")
}

func (h *history) changeNodes() {
	second := h.AddClient("client { node_pool = \"made\" }")
	id := second.AwaitNode("ready").ID
	there := func(name, jobType, group string) {
		h.register(job(name, jobType, "node_pool = \"made\"", group, sleeper))
		h.AwaitAllocs(1, name, "running")
	}
	patience := "disconnect { lost_after = \"24h\" }\n"
	if h.minor < 8 {
		patience = "max_client_disconnect = \"24h\"\n"
	}
	there("patient", "service", still+patience+listed)
	there("lost", "service", still+listed)
	there("slow", "batch", "")
	h.remove("node/pool/made")
	for _, eligibility := range []string{"ineligible", "ineligible", "eligible"} {
		h.put("node/"+id+"/eligibility", api.NodeUpdateEligibilityRequest{NodeID: id, Eligibility: eligibility}, nil)
	}
	_, err := h.API().Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: id, Meta: map[string]*string{"set": new("later")}}, nil)
	must.NoError(h.t, err)
	second.Pause()
	h.AwaitAllocs(1, "patient", "unknown")
	h.keep()
	second.Resume()
	h.AwaitAllocs(1, "patient", "running")
	h.AwaitAllocs(1, "lost", "running")

	drain := func(spec *api.DrainSpec, eligible bool, meta map[string]string) {
		h.put("node/"+id+"/drain", api.NodeUpdateDrainRequest{NodeID: id, DrainSpec: spec, MarkEligible: eligible, Meta: meta}, nil)
	}
	there("slower", "batch", "")
	drain(&api.DrainSpec{Deadline: time.Hour}, false, map[string]string{"why": "first"})
	h.try("node/"+id+"/eligibility", api.NodeUpdateEligibilityRequest{NodeID: id, Eligibility: "eligible"})
	drain(&api.DrainSpec{Deadline: 2 * time.Hour, IgnoreSystemJobs: true}, false, nil)
	second.Restart()
	drain(&api.DrainSpec{Deadline: 3 * time.Hour}, false, map[string]string{"why": "second"})
	drain(nil, false, nil)
	drain(nil, true, map[string]string{"why": "idle"})
	drain(&api.DrainSpec{Deadline: time.Hour}, false, nil)
	drain(nil, true, map[string]string{"why": "cancelled"})
	drain(&api.DrainSpec{Deadline: -1}, false, map[string]string{"why": "forced"})
	h.Await("the end of the drain", func() bool { return !second.AwaitNode("ready").Drain })
	drain(nil, true, nil)
	h.put("node/"+id+"/evaluate", nil, nil)
	h.remove("job/patient?purge=true")
	second.Kill()
	second.AwaitNode("down")
	second.Start()
	second.AwaitNode("ready")
	second.PowerOff()
	h.put("node/"+id+"/purge", nil, nil)
}

// strand has a node go down with a plugin, a claim and a service, and then takes the plugin away.
func (h *history) strand(storage *harness.CSI) {
	third := h.AddClient("")
	storage.Deploy(harness.CSISettings{Type: "monolith"})
	h.MustRun("volume", "create", storage.VolumeFile("shared", many, ""))
	h.register(job("stranded", "service", fmt.Sprintf("constraint {\nattribute = \"${node.unique.name}\"\nvalue = %q\n}", third.Name),
		harness.CSIVolumeBlock("shared", many, "")+still+listed+held, storage.Consumer(0)))
	h.AwaitAllocs(1, "stranded", "running")
	third.PowerOff()
	third.AwaitNode("down")
	h.AwaitAllocs(1, "stranded", "lost")
	h.collect("nodes?filter=" + url.QueryEscape(`Status == "down"`))
	h.remove("job/stranded?purge=true")
	h.remove("volume/csi/shared?force=true")
	h.remove("job/csi-monolith")
	h.AwaitAllocs(1, "csi-monolith", "complete")
	h.collect("jobs?prefix=csi-")
	h.remove("plugin/csi/" + harness.CSIPluginID)
	h.put("system/gc", nil, nil)
}

func (h *history) changeKeys() {
	var before []api.RootKeyMeta
	h.get("operator/keyring/keys", &before)
	h.put("operator/keyring/rotate?full=true", nil, nil)
	h.put("operator/keyring/rotate", nil, nil)
	h.put("operator/keyring/rotate", nil, nil)
	var after []api.RootKeyMeta
	h.get("operator/keyring/keys", &after)
	for _, key := range after {
		if !slices.ContainsFunc(before, func(old api.RootKeyMeta) bool { return old.KeyID == key.KeyID && old.State != "prepublished" }) {
			h.remove("operator/keyring/key/" + key.KeyID)
		}
	}
}

// comeAndGo makes what Drover refuses, and removes it again.
func (h *history) comeAndGo(storage *harness.CSI) {
	h.fillACLs()
	h.fillUnsupported(storage)
	h.keep()
	h.remove("acl/auth-method/sso")
	var rules []api.ACLBindingRuleListStub
	h.get("acl/binding-rules", &rules)
	for _, rule := range rules {
		h.remove("acl/binding-rule/" + rule.ID)
	}
	if h.minor >= 10 {
		var claims []api.TaskGroupHostVolumeClaim
		h.get("volumes/claims", &claims)
		h.remove("volumes/claim/" + claims[0].ID)
	}
	for _, id := range []string{"virtual", "meshed", "stateful"} {
		h.remove("job/" + id + "?purge=true")
	}
	h.collect("allocations?filter=" + url.QueryEscape(`JobID == "stateful"`))
}

// collect has garbage collected until a list is empty.
func (h *history) collect(list string) {
	h.t.Helper()
	h.Await("the collection of "+list, func() bool {
		h.put("system/gc", nil, nil)
		time.Sleep(250 * time.Millisecond) // keeps the log short
		var left []struct{ ID string }
		h.get(list, &left)
		return len(left) == 0
	})
}

// restore goes back to a backup, which leaves a gap in the log.
func (h *history) restore() {
	backup := h.File("backup.snap", string(h.save()))
	h.put("namespace/forgotten", api.Namespace{Name: "forgotten"}, nil)
	h.MustRun("operator", "snapshot", "restore", backup)
	h.keep()
	h.put("namespace/later", api.Namespace{Name: "later"}, nil)
	h.register(job("later", "service", "", "", sleeper))
	h.collect("allocations?filter=" + url.QueryEscape(`JobID == "lost"`))
}
