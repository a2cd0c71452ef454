package container

import (
	"cmp"
	"context"
	"maps"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/jobspec/driverconfig"
)

const (
	mib = 1 << 20
	// labelPrefix is upstream's, since log shippers and dashboards know it.
	labelPrefix = "com.hashicorp.nomad."
)

// spec builds the request that creates a task's container.
type spec struct {
	task   *driver.Task
	c      *driverconfig.Container
	plugin *plugin.Config
	engine *engine.Engine
	owner  *task
	// holder has the network of the task's group, if a container does.
	holder *task
	image  image.InspectResponse

	request createRequest
	config  *container.Config
	host    *container.HostConfig
	env     map[string]string
	address driver.Address
}

// build fills in the request.
func (s *spec) build(ctx context.Context, f dialect, coreMHz func() (int64, error)) error {
	c := s.c
	s.env = map[string]string{}
	maps.Copy(s.env, s.task.Env)
	s.config = &container.Config{
		Image: cmp.Or(c.Image, s.image.ID), Entrypoint: c.Entrypoint, Cmd: c.Args, WorkingDir: c.WorkDir,
		User: s.task.User, Tty: c.TTY, OpenStdin: c.Interactive, Hostname: c.Hostname, Labels: s.labels(),
	}
	if c.Command != "" {
		s.config.Cmd = append([]string{c.Command}, c.Args...)
	}
	if c.NoHealthchecks {
		s.config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	s.host = &container.HostConfig{
		Privileged: c.Privileged, ReadonlyRootfs: c.ReadOnlyRoot, GroupAdd: c.GroupAdd, SecurityOpt: c.SecurityOpt,
		PidMode: container.PidMode(c.PIDMode), IpcMode: container.IpcMode(c.IPCMode), UTSMode: container.UTSMode(c.UTSMode),
		UsernsMode: container.UsernsMode(c.UsernsMode), CgroupnsMode: container.CgroupnsMode(c.CgroupMode),
		Runtime: c.Runtime, Sysctls: c.Sysctl, StorageOpt: c.StorageOpt, ShmSize: c.ShmSize, VolumeDriver: c.VolumeDriver,
		OomScoreAdj: cmp.Or(int(c.OOMScoreAdj), s.plugin.OOMScoreAdj),
	}
	if c.Init {
		s.host.Init = &c.Init
	}
	s.host.CapAdd, s.host.CapDrop = s.capabilities()
	s.request.Config, s.request.HostConfig, s.request.sharedDir = s.config, s.host, s.task.SharedDir
	if err := s.setLimits(coreMHz); err != nil {
		return err
	}
	if err := s.setMounts(ctx); err != nil {
		return err
	}
	if err := s.setDevices(ctx); err != nil {
		return err
	}
	if err := s.setNetwork(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		s.config.Env = append(s.config.Env, name+"="+s.env[name])
	}
	return f.complete(ctx, s)
}

func (s *spec) labels() map[string]string {
	labels, owner := map[string]string{}, s.task.Owner
	maps.Copy(labels, s.c.Labels)
	labels[labelPrefix+"alloc_id"] = s.task.ID.AllocID
	for name, value := range map[string]string{
		"job_name": owner.JobName, "job_id": owner.JobID, "parent_job_id": owner.ParentJobID, "namespace": owner.Namespace,
		"task_group_name": owner.Group, "task_name": s.task.ID.Task, "node_name": owner.NodeName, "node_id": owner.NodeID,
	} {
		wanted := slices.ContainsFunc(s.plugin.ExtraLabels, func(pattern string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		})
		if wanted && value != "" {
			labels[labelPrefix+name] = value
		}
	}
	return labels
}

func (s *spec) setLimits(coreMHz func() (int64, error)) error {
	const fewestShares, mostShares, usualPeriod, leastQuota = 2, 1 << 18, 100_000, 1000
	c, task, limits := s.c, s.task, &s.host.Resources

	limits.Memory = task.MemoryMB * mib
	if task.MemoryMaxMB < 0 && c.MemoryHardLimitMB == 0 {
		limits.Memory, limits.MemoryReservation = 0, limits.Memory
	} else if ceiling := max(task.MemoryMaxMB, c.MemoryHardLimitMB) * mib; ceiling > limits.Memory {
		limits.Memory, limits.MemoryReservation = ceiling, limits.Memory
	}
	limits.MemoryReservation = cmp.Or(c.MemoryReservation, limits.MemoryReservation)
	limits.MemorySwap = cmp.Or(c.MemorySwap, limits.Memory)

	limits.CPUShares = min(max(task.CPU, fewestShares), mostShares)
	var cores []string
	for _, core := range task.Cores {
		cores = append(cores, strconv.Itoa(int(core)))
	}
	limits.CpusetCpus = cmp.Or(strings.Join(cores, ","), c.CPUSet)
	if c.CPUHardLimit {
		mhz, err := coreMHz()
		if err != nil {
			return err
		}
		limits.CPUPeriod = cmp.Or(c.CPUPeriod, usualPeriod)
		quota := limits.CPUPeriod * task.CPU / max(mhz, 1)
		limits.CPUQuota = min(max(quota, leastQuota), limits.CPUPeriod*int64(runtime.NumCPU()))
	}

	if pids := cmp.Or(c.PIDsLimit, int64(s.plugin.PIDsLimit)); pids != 0 {
		limits.PidsLimit = &pids
	}
	for _, name := range slices.Sorted(maps.Keys(c.Ulimits)) {
		limits.Ulimits = append(limits.Ulimits, &container.Ulimit{Name: name, Soft: c.Ulimits[name].Soft, Hard: c.Ulimits[name].Hard})
	}
	return nil
}

// engineLogBytes is how much output the engine should keep at least: that is
// how much a task can write without loss while the agent is away.
func (s *spec) engineLogBytes() int64 { return max(s.task.Logs.MaxFileBytes, 10*mib) }

// hostFacts is what a container's description needs to know of an engine's machine.
type hostFacts struct{ cgroupsV2, rootless, hasPasta bool }

// factCache keeps each engine's hostFacts from the last time that it described itself, which is slow.
type factCache struct{ byEngine, identities sync.Map }

func (c *factCache) of(ctx context.Context, f dialect, e *engine.Engine) (hostFacts, error) {
	if identity, err := e.Check(ctx); err == nil {
		if earlier, seen := c.identities.Swap(e, identity); seen && earlier != identity {
			c.byEngine.Delete(e)
		}
	}
	if facts, known := c.byEngine.Load(e); known {
		return facts.(hostFacts), nil
	}
	if _, err := f.attributes(ctx, e); err != nil {
		return hostFacts{}, err
	}
	return c.of(ctx, f, e)
}
