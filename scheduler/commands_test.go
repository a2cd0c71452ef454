package scheduler_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler"
)

// settings are a command's KEY=VALUE words and its indented "KEY: VALUE" lines.
type settings map[string]string

func (s settings) number(key string, fallback int) int {
	if n, err := strconv.Atoi(s[key]); err == nil {
		return n
	}
	return fallback
}

func (s settings) withPrefix(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range s {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			found[name] = value
		}
	}
	return found
}

// do carries out one command of testdata/README.md.
func (w *world) do(command string) {
	lines := strings.Split(command, "\n")
	words, s := strings.Fields(lines[0]), settings{}
	var names []string
	for _, word := range words[1:] {
		if key, value, found := strings.Cut(word, "="); found {
			s[key] = value
		} else {
			names = append(names, word)
		}
	}
	for _, line := range lines[1:] {
		key, value, _ := strings.Cut(line, ":")
		s[strings.TrimSpace(key)] = value
	}
	if words[0] == "config" {
		w.configure(s)
	}
	if words[0] == "collect" {
		w.collect()
	}
	for _, name := range names {
		if !w.doToJob(words[0], name, s) && !w.doToNode(words[0], name, s) && !w.doToVolume(words[0], name, s) {
			w.doToAllocs(words[0], name)
		}
	}
}

func (w *world) configure(s settings) {
	w.apply(&model.SetSchedulerConfig{Config: api.SchedulerConfiguration{
		SchedulerAlgorithm:            api.SchedulerAlgorithm(s["algorithm"]),
		MemoryOversubscriptionEnabled: s["oversubscribe"] == "true",
		PreemptionConfig:              api.PreemptionConfig{ServiceSchedulerEnabled: s["preempt"] == "true"},
	}})
}

func (w *world) doToJob(verb, name string, s settings) (known bool) {
	setStatus := func(status string) {
		w.apply(&model.SetDeploymentStatus{ID: w.store.View().LatestDeployment(jobKey(name)).ID, Status: status})
	}
	switch verb {
	case "run":
		job, merged := w.job(name, s)
		w.jobs[name] = merged
		w.apply(&model.RegisterJob{Spec: job.Spec, SpecHash: job.SpecHash, KeepVersions: 6, Trigger: model.TriggerJobRegister})
	case "plan":
		job, _ := w.job(name, s)
		w.printPreview(scheduler.Preview(w.store.View(), w.now, w.random, job))
	case "stop", "purge":
		w.apply(&model.StopJob{Job: jobKey(name), Purge: verb == "purge", KeepVersions: 6})
	case "eval", "force-reschedule":
		w.apply(&model.EvaluateJob{Job: jobKey(name), ForceReschedule: verb != "eval"})
	case "status":
		w.printf("%s is %s", name, w.store.View().JobSummary(jobKey(name)).Status)
	case "promote":
		w.apply(&model.PromoteDeployment{ID: w.store.View().LatestDeployment(jobKey(name)).ID, Groups: strings.Fields(s["group"])})
	case "judge":
		w.judge(w.store.View().LatestDeployment(jobKey(name)))
	case "show":
		w.printAllocs(name)
	case "pause":
		setStatus(api.DeploymentStatusPaused)
	case "resume":
		setStatus(api.DeploymentStatusRunning)
	case "succeed":
		setStatus(api.DeploymentStatusSuccessful)
	case "abort":
		setStatus(api.DeploymentStatusFailed)
	default:
		return false
	}
	return true
}

// job builds a job from its last settings and the changes to them.
func (w *world) job(name string, changes settings) (*model.Job, settings) {
	s := settings{}
	maps.Copy(s, w.jobs[name])
	maps.Copy(s, changes)
	kind := cmp.Or(s["type"], api.JobTypeService)
	size := fmt.Sprintf("cpu = %d", s.number("cpu", 100))
	if s["cores"] != "" {
		size = "cores = " + s["cores"]
	}
	update := when(!strings.HasSuffix(kind, "batch"), "update { max_parallel = %d; canary = %d; %s }", s.number("parallel", 0), s.number("canary", 0), s["update"])
	text := fmt.Sprintf("job %q { namespace = %q; type = %q; priority = %d; %s; ", jobKey(name).ID, jobKey(name).Namespace, kind, s.number("priority", 50), s["job"])
	for group := range strings.SplitSeq(cmp.Or(s["groups"], "g"), ",") {
		text += fmt.Sprintf(`group %q { count = %d; %s; %s; task "t" { driver = %q; %s; config { command = "v%s" }; `+
			`resources { %s; memory = %d; memory_max = %d } } }; `,
			group, s.number("count", 1), update, s["group"]+"; "+volumeBlock(s), cmp.Or(s["driver"], "raw_exec"), s["task"], s["code"],
			size, s.number("memory", 100), s.number("memory_max", 0))
	}
	text = strings.NewReplacer("{ ", "{\n", " }", "\n}", ";", "\n").Replace(text + "}")
	parsed, err := jobspec.Parse([]byte(text), jobspec.Options{Filename: name})
	must.NoError(w.t, err, must.Sprint(text))
	admitted, err := admit.Job(parsed.Job, admit.Options{})
	must.NoError(w.t, err)
	return &model.Job{JobKey: jobKey(name), Spec: admitted.Spec, SpecHash: model.Hash(admitted.Spec)}, s
}

func (w *world) doToNode(verb, name string, s settings) (known bool) {
	switch verb {
	case "node":
		w.apply(&model.RegisterNode{Facts: nodeFacts(name, s)})
	case "reconnect":
		w.apply(&model.RegisterNode{Facts: w.store.View().Node(name).NodeFacts})
	case "expire":
		w.apply(&model.ExpireNodes{NodeIDs: []string{name}})
	case "drain":
		w.apply(&model.SetNodeDrain{NodeID: name, Spec: &api.DrainSpec{}})
		w.apply(&model.EvaluateNode{NodeID: name})
	case "purge-node":
		w.apply(&model.PurgeNode{NodeID: name})
	case "close":
		w.apply(&model.SetNodeEligibility{NodeID: name})
	case "open":
		w.apply(&model.SetNodeDrain{NodeID: name, MarkEligible: true})
	case "namespace":
		w.apply(&model.PutNamespace{Namespace: api.Namespace{Name: name}})
	case "pool":
		w.apply(&model.PutNodePool{Pool: api.NodePool{Name: name, SchedulerConfiguration: &api.NodePoolSchedulerConfiguration{
			SchedulerAlgorithm:            api.SchedulerAlgorithm(s["algorithm"]),
			MemoryOversubscriptionEnabled: new(s["oversubscribe"] == "true"),
		}}})
	case "wait":
		duration, err := time.ParseDuration(name)
		must.NoError(w.t, err)
		w.now = w.now.Add(duration)
	default:
		return false
	}
	return true
}

func nodeFacts(name string, s settings) model.NodeFacts {
	facts := model.NodeFacts{
		ID: name, Name: name, Datacenter: cmp.Or(s["dc"], "dc1"), Pool: cmp.Or(s["pool"], api.NodePoolDefault),
		Attributes: map[string]string{"os.signals": "SIGINT"}, Meta: s.withPrefix("meta."),
		Drivers:   map[string]api.DriverInfo{"raw_exec": {Detected: true, Healthy: s["driver"] != "unhealthy"}},
		Total:     model.Capacity{CPU: int64(s.number("cpu", 4000)), Cores: []uint16{0, 1, 2, 3}, MemoryMB: int64(s.number("memory", 1000)), DiskMB: int64(s.number("disk", 100_000))},
		Reserved:  model.Capacity{CPU: int64(s.number("reserved_cpu", 0)), MemoryMB: int64(s.number("reserved_memory", 0))},
		MaxAllocs: s.number("max_allocs", 0), MinDynamicPort: 20000, MaxDynamicPort: 20000 + s.number("dynamic_ports", 1) - 1,
	}
	facts.CSI = csiFacts(name, s)
	if s["reserved_port"] != "" {
		facts.ReservedPorts = []int{s.number("reserved_port", 0)}
	}
	if s["reserved_core"] != "" {
		facts.Reserved.Cores = []uint16{uint16(s.number("reserved_core", 0))}
	}
	networks := s.withPrefix("net.")
	networks[model.DefaultNetwork] = cmp.Or(networks[model.DefaultNetwork], "ip")
	for _, network := range slices.Sorted(maps.Keys(networks)) {
		for ip := range strings.SplitSeq(networks[network], ",") {
			address := model.NodeAddress{Network: network, IP: ip}
			if port := s.number("reserved_port."+network, 0); port > 0 {
				address.ReservedPorts = []int{port}
			}
			facts.Addresses = append(facts.Addresses, address)
		}
	}
	return facts
}

// doToAllocs takes "all" to mean every allocation that a client could report so.
func (w *world) doToAllocs(verb, name string) {
	for _, alloc := range w.allocs() {
		if name == w.nameOf(alloc.ID) || name == "all" && w.reports(alloc) && alloc.Wanted() != (verb == "release") {
			w.doToAlloc(verb, alloc)
		}
	}
}

func (w *world) reports(alloc *model.Allocation) bool {
	return alloc.Assigned() && alloc.MayRun() && w.store.View().Node(alloc.NodeID).Ready()
}

func (w *world) doToAlloc(verb string, alloc *model.Allocation) {
	seen := alloc.Observed
	seen.Seq++
	end := func(status string) {
		task := &api.TaskState{State: model.TaskDead, FinishedAt: w.now}
		if before := seen.Tasks["t"]; before != nil {
			task.StartedAt = before.StartedAt
		}
		seen.Status, seen.Released, seen.WaitingFor = status, true, ""
		seen.Tasks = map[string]*api.TaskState{"t": task}
	}
	switch verb {
	case "migrate", "retry":
		transition := model.Transition{Migrate: verb == "migrate", Reschedule: verb == "retry"}
		w.apply(&model.TransitionAllocs{AllocIDs: []string{alloc.ID}, Transition: transition, Trigger: model.TriggerAllocStop})
		return
	case "evacuate":
		w.apply(&model.TransitionAllocs{AllocIDs: []string{alloc.ID}, Transition: model.Transition{Migrate: true}, Trigger: model.TriggerNodeDrain})
		return
	case "accept":
		seen.Status = api.AllocClientStatusPending
	case "healthy", "unhealthy", "failing", "passing":
		if seen.Tasks == nil {
			seen.Tasks = map[string]*api.TaskState{"t": {State: model.TaskRunning, StartedAt: w.now}}
		}
		seen.Status = api.AllocClientStatusRunning
		seen.WaitingFor = when(verb == "unhealthy" || verb == "failing", "a check to pass")
		if strings.HasSuffix(verb, "healthy") {
			seen.Health = &model.Health{DeploymentID: alloc.DeploymentID, Healthy: verb == "healthy"}
		}
	case "finish", "release":
		end(api.AllocClientStatusComplete)
	case "complete":
		end(api.AllocClientStatusComplete)
		seen.WorkDone = true
	case "fail":
		end(api.AllocClientStatusFailed)
	case "vanish":
		end(api.AllocClientStatusFailed)
		seen.Tasks = nil
	default:
		w.t.Fatalf("unknown command %q", verb)
	}
	w.require(w.reports(alloc), "no client can report on %s", w.nameOf(alloc.ID))
	w.apply(&model.ReportAllocs{NodeID: alloc.NodeID, Allocs: map[string]model.Observation{alloc.ID: seen}})
}
