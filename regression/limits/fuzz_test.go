package limits

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/jobspec/objects"
	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
)

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must.NoError(t, err)
	return data
}

func samples(t testing.TB, patterns ...string) (all [][]byte) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		must.NoError(t, err)
		must.SliceNotEmpty(t, paths, must.Sprint(pattern))
		for _, path := range paths {
			all = append(all, read(t, path))
		}
	}
	return all
}

func seed(f *testing.F, patterns ...string) {
	for _, sample := range samples(f, patterns...) {
		f.Add(sample)
	}
}

func admitted(t testing.TB, src []byte) *api.Job {
	parsed, err := jobspec.Parse(src, jobspec.Options{})
	must.NoError(t, err)
	result, err := admit.Job(parsed.Job, admit.Options{})
	must.NoError(t, err)
	return result.Spec
}

// follow does with a job what a server and then a node do, as an update of stored.
func follow(t *testing.T, stored, job *api.Job) {
	result, err := admit.Job(job, admit.Options{MaxCount: 100})
	if err != nil {
		return
	}
	spec := result.Spec
	again, err := admit.Job(spec, admit.Options{MaxCount: 100})
	must.NoError(t, err, must.Sprint("a stored job must stay admissible"))
	must.Eq(t, model.Hash(spec), model.Hash(again.Spec), must.Sprint("admitting a job again must not change it"))

	c := newCluster(t, 8)
	if spec.Periodic != nil {
		control.Launches((&model.Job{Spec: spec}).Periodic(), c.now, c.now)
	}
	spec.Periodic, spec.ParameterizedJob, spec.Stop = nil, nil, nil
	spec.Namespace, spec.ID = stored.Namespace, stored.ID
	if *spec.Type == *stored.Type {
		_, err = c.register(stored)
		must.NoError(t, err)
	}
	c.plan(spec)
	allocs, _ := c.register(spec)
	c.plan(spec)
	for _, alloc := range allocs {
		for _, task := range alloc.TaskGroup().Tasks {
			prepare(taskenv.Source{Node: &c.node, Alloc: alloc, Task: task, Dir: "/a"})
		}
	}
}

// prepare fills in what a node fills in before it starts a task. Each step may refuse.
func prepare(source taskenv.Source) {
	env, err := taskenv.Build(source)
	if err != nil {
		return
	}
	for _, template := range source.Task.Templates {
		_, _ = env.AllocPath(*template.DestPath)
	}
	if filled, err := env.Config(source.Task.Config); err == nil {
		_ = driverconfig.Check(source.Task.Driver, filled)
	}
}

// parseJob fails on a panic of Drover's own, which the reader turns into an error like those of its libraries.
func parseJob(t *testing.T, src []byte, opts jobspec.Options) *api.Job {
	parsed, err := jobspec.Parse(src, opts)
	if err != nil {
		must.StrNotContains(t, err.Error(), "cannot evaluate the file: runtime error")
		return nil
	}
	return parsed.Job
}

func FuzzJobFile(f *testing.F) {
	seed(f, "testdata/job.hcl", "../../jobspec/testdata/jobs/*.hcl", "../../jobspec/testdata/jobs/hcl-*.json")
	stored := admitted(f, read(f, "testdata/job.hcl"))
	f.Fuzz(func(t *testing.T, src []byte) { follow(t, stored, parseJob(t, src, jobspec.Options{})) })
}

func FuzzJobJSON(f *testing.F) {
	seed(f, "testdata/job.json", "../../jobspec/testdata/jobs/api-*.json")
	stored := admitted(f, read(f, "testdata/job.hcl"))
	f.Fuzz(func(t *testing.T, src []byte) { follow(t, stored, parseJob(t, src, jobspec.Options{JSON: true})) })
}

func FuzzVarFile(f *testing.F) {
	for _, sample := range samples(f, "testdata/vars.*", "../../jobspec/testdata/files/prod.vars.*") {
		f.Add(string(sample), `tags=["a", "b"]`)
	}
	src := read(f, "testdata/job.hcl")
	f.Fuzz(func(t *testing.T, text, flag string) {
		parseJob(t, src, jobspec.Options{VarText: text, Vars: []string{flag}})
	})
}

// FuzzAdmission lays JSON over a job, its first group and that group's first task, so that most inputs get far.
func FuzzAdmission(f *testing.F) {
	// With every case as a seed, a short run would end before it changed one.
	for i, line := range strings.Split(string(read(f, "../../jobspec/admit/testdata/cases.txt")), "\n") {
		if name, text, _ := strings.Cut(line, " "); name != "#" && i%10 == 0 {
			f.Add([]byte(text))
		}
	}
	stored := admitted(f, read(f, "testdata/job.hcl"))
	f.Fuzz(func(t *testing.T, text []byte) {
		job := model.Copy(stored)
		parts := struct {
			Job   *api.Job
			Group *api.TaskGroup
			Task  *api.Task
		}{job, job.TaskGroups[0], job.TaskGroups[0].Tasks[0]}
		if json.Unmarshal(text, &parts) == nil {
			follow(t, stored, job)
		}
	})
}

func FuzzDriverConfig(f *testing.F) {
	for line := range strings.Lines(string(read(f, "testdata/driver-configs.jsonl"))) {
		f.Add([]byte(line))
	}
	c := newCluster(f, 1)
	allocs, err := c.register(admitted(f, read(f, "testdata/job.hcl")))
	must.NoError(f, err)
	env, err := taskenv.Build(taskenv.Source{Node: &c.node, Alloc: allocs[0], Task: allocs[0].TaskGroup().Tasks[0], Dir: "/a"})
	must.NoError(f, err)
	f.Fuzz(func(_ *testing.T, text []byte) {
		var block map[string]any
		if json.Unmarshal(text, &block) != nil {
			return
		}
		filled, _ := env.Config(block)
		for driver := range c.node.Drivers {
			_ = driverconfig.Check(driver, block)
		}
		_, _ = driverconfig.DecodeRawExec(filled)
		_, _ = driverconfig.DecodeExec(filled)
		_, _ = driverconfig.DecodeJava(filled)
		_, _ = driverconfig.DecodeDocker(filled)
		_, _ = driverconfig.DecodePodman(filled)
	})
}

func FuzzAgentConfig(f *testing.F) {
	seed(f, "testdata/agent.hcl", "../../agent/config/testdata/agent.*")
	path := filepath.Join(f.TempDir(), "agent.hcl")
	f.Fuzz(func(t *testing.T, src []byte) {
		must.NoError(t, os.WriteFile(path, src, 0o600))
		_, _ = config.Validate([]string{path})
	})
}

// FuzzSpecs gives each file to every reader, and what that reads to the servers' checks.
func FuzzSpecs(f *testing.F) {
	seed(f, "testdata/spec.*", "../../command/volume/templates/volume.*")
	f.Fuzz(func(_ *testing.T, src []byte) {
		_, _ = objects.VolumeType("f", src)
		if volume, err := objects.ParseCSIVolume("f", src); err == nil {
			_, _ = validate.CSIVolume(volume)
		}
		if volume, err := objects.ParseHostVolume("f", src); err == nil {
			_ = validate.HostVolume(volume)
		}
		if namespace, err := objects.ParseNamespace("f", src); err == nil {
			_ = validate.Namespace(namespace)
		}
		if pool, err := objects.ParseNodePool("f", src); err == nil {
			_ = validate.NodePool(pool)
		}
		if variable, err := objects.ParseVariable("f", src); err == nil {
			_ = model.CheckVariablePath(variable.Path)
		}
	})
}
