// Package taskenv builds a task's environment and fills in the ${...}
// references that a job leaves for run time. It does no I/O.
// reference.txt describes each variable for the manual.
package taskenv

import (
	"fmt"
	"maps"
	"net"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/model"
)

// parentCgroup is where a task may put what it starts outside its own cgroup. Upstream gives this name
// under cgroups v1 and v2, and engines that use systemd take only a slice.
const parentCgroup = "nomad.slice"

// Source is what an environment is made from.
type Source struct {
	Node   *model.NodeFacts
	Region string
	// Host holds the variables that tasks inherit from the agent.
	Host  map[string]string
	Alloc *model.Allocation
	// Task is nil for the environment of the group.
	Task      *api.Task
	Dir       allocdir.Dir
	Isolation driver.Isolation
	// The task's env block overrides Granted, and Rendered overrides both.
	Granted, Rendered map[string]string
}

// Env is one task's environment.
type Env struct {
	// Vars is what the task's process gets.
	Vars map[string]string

	source Source
	// aliases lets a reference spell a label or meta key as the job does.
	aliases map[string]string
}

// Inherit returns the variables of environ, a list of NAME=value, that are not denied.
func Inherit(environ, denied []string) map[string]string {
	vars := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); name != "" && !slices.Contains(denied, name) {
			vars[name] = value
		}
	}
	return vars
}

// Build returns the environment. The task's env block overrides the
// NOMAD_ variables, and those override the agent's.
func Build(source Source) (*Env, error) {
	if source.Task == nil {
		source.Task = new(api.Task)
	}
	e := &Env{Vars: make(map[string]string, len(source.Host)+48), source: source, aliases: map[string]string{}}
	maps.Copy(e.Vars, source.Host)
	e.addIdentity()
	e.addResources()
	maps.Copy(e.Vars, source.Granted)
	maps.Copy(e.Vars, source.Rendered)
	if err := e.addMeta(); err != nil {
		return nil, err
	}
	return e, e.addOwn()
}

// Expand fills in the references in a text, and leaves those that it does not know.
func (e *Env) Expand(text string) (string, error) { return expand(text, e.lookup) }

// Lookup finds a variable, or a fact about the node such as "attr.kernel.name".
func (e *Env) Lookup(name string) (string, bool) { return e.lookup(name) }

// AllocPath turns a path in a job, such as a template's destination, into one
// relative to the allocation's directory. A relative path starts at the task's
// directory. An absolute one that is outside the allocation is taken as a task
// with its own root would see it.
func (e *Env) AllocPath(text string) (string, error) {
	expanded, err := e.Expand(text)
	if err != nil {
		return "", err
	}
	clean := path.Clean(expanded)
	within := path.Join(e.source.Task.Name, expanded)
	if rest, ok := strings.CutPrefix(clean+"/", e.source.Dir.Path()+"/"); ok {
		within = path.Clean("./" + rest)
	} else if strings.HasPrefix(clean+"/", "/"+allocdir.Shared+"/") {
		within = clean[1:]
	} else if e.source.Isolation == driver.InChroot && strings.HasPrefix(clean+"/", allocdir.Shared+"/") {
		within = clean
	}
	if !filepath.IsLocal(within) {
		return "", fmt.Errorf("%q leads out of the allocation's directory", text)
	}
	return within, nil
}

func (e *Env) addIdentity() {
	alloc, task, dir := e.source.Alloc, e.source.Task.Name, e.source.Dir
	maps.Copy(e.Vars, map[string]string{
		"NOMAD_ALLOC_DIR":      dir.Path(allocdir.Shared),
		"NOMAD_TASK_DIR":       dir.Path(task, allocdir.Local),
		"NOMAD_SECRETS_DIR":    dir.Path(task, allocdir.Secrets),
		"NOMAD_ALLOC_ID":       alloc.ID,
		"NOMAD_SHORT_ALLOC_ID": model.ShortID(alloc.ID),
		"NOMAD_ALLOC_NAME":     alloc.Name(),
		"NOMAD_ALLOC_INDEX":    strconv.Itoa(alloc.Index),
		"NOMAD_TASK_NAME":      task,
		"NOMAD_GROUP_NAME":     alloc.GroupName,
		"NOMAD_JOB_ID":         alloc.JobID,
		"NOMAD_JOB_NAME":       *alloc.Job.Spec.Name,
		"NOMAD_NAMESPACE":      alloc.Namespace,
		"NOMAD_DC":             e.source.Node.Datacenter,
		"NOMAD_REGION":         e.source.Region,
		"NOMAD_PARENT_CGROUP":  parentCgroup,
	})
	if e.source.Isolation != driver.OnHost {
		e.Vars["NOMAD_ALLOC_DIR"], e.Vars["NOMAD_TASK_DIR"] = "/"+allocdir.Shared, "/"+allocdir.Local
		e.Vars["NOMAD_SECRETS_DIR"] = "/" + allocdir.Secrets
	}
	if parent, ok := alloc.Job.Parent(); ok {
		e.Vars["NOMAD_JOB_PARENT_ID"] = parent.ID
	}
}

func (e *Env) addResources() {
	share := e.source.Alloc.Resources.Tasks[e.source.Task.Name]
	e.Vars["NOMAD_CPU_LIMIT"] = strconv.FormatInt(share.CPU, 10)
	e.Vars["NOMAD_CPU_CORES"] = fingerprint.FormatCores(share.Cores)
	e.Vars["NOMAD_MEMORY_LIMIT"] = strconv.FormatInt(share.MemoryMB, 10)
	if share.MemoryMaxMB != 0 { // -1 stands for no limit
		e.Vars["NOMAD_MEMORY_MAX_LIMIT"] = strconv.FormatInt(share.MemoryMaxMB, 10)
	}
	for _, port := range e.source.Alloc.Resources.Ports {
		e.addPort(port)
	}
}

func (e *Env) addPort(port model.Port) {
	label, outside := port.Label, strconv.Itoa(port.Value)
	inside, address := outside, net.JoinHostPort(port.HostIP, outside)
	if port.To > 0 {
		inside = strconv.Itoa(port.To)
	}
	switch port.Task {
	case "":
		// Upstream leaves the label as it is in these three.
		e.Vars["NOMAD_ALLOC_PORT_"+label] = inside
		e.Vars["NOMAD_HOST_ADDR_"+label] = address
		e.Vars["NOMAD_HOST_IP_"+label] = port.HostIP
		e.set("NOMAD_HOST_PORT_"+label, outside)
	case e.source.Task.Name:
		family := "NOMAD_IPv4_"
		if strings.Contains(port.HostIP, ":") {
			family = "NOMAD_IPv6_"
		}
		e.set(family+label, port.HostIP)
		e.set("NOMAD_HOST_PORT_"+label, outside)
	default:
		label = port.Task + "_" + label
	}
	e.set("NOMAD_ADDR_"+label, address)
	e.set("NOMAD_IP_"+label, port.HostIP)
	e.set("NOMAD_PORT_"+label, inside)
}

// set gives a variable a name that a shell can use.
func (e *Env) set(name, value string) {
	clean := strings.Map(func(r rune) rune {
		if r == '.' || (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z') {
			return r
		}
		return '_'
	}, name)
	if e.Vars[clean] = value; clean != name {
		e.aliases[name] = clean
	}
}

func (e *Env) addMeta() error {
	meta := map[string]string{}
	if accepts := e.source.Alloc.Job.Spec.ParameterizedJob; accepts != nil {
		// What a dispatch left out is empty, so that a reference to it holds.
		for _, key := range accepts.MetaOptional {
			meta[key] = ""
		}
	}
	for _, level := range []map[string]string{e.source.Alloc.Job.Spec.Meta, e.source.Alloc.TaskGroup().Meta, e.source.Task.Meta} {
		maps.Copy(meta, level)
	}
	keys := slices.Sorted(maps.Keys(meta))
	names := make([]string, len(keys))
	for i, key := range keys {
		var err error
		if names[i], err = expand(key, e.lookup); err == nil {
			meta[key], err = expand(meta[key], e.lookup)
		}
		if err != nil {
			return fmt.Errorf("meta %q: %w", key, err)
		}
	}
	for i, key := range keys {
		e.set("NOMAD_META_"+strings.ToUpper(names[i]), meta[key])
	}
	for i, key := range keys {
		e.set("NOMAD_META_"+names[i], meta[key])
	}
	return nil
}

// addOwn adds the env block, whose values may refer to each other. One that
// refers to itself, like PATH = "/opt/bin:${PATH}", gets the value it replaces.
func (e *Env) addOwn() (err error) {
	left := maps.Clone(e.source.Task.Env)
	for name := range e.source.Rendered {
		delete(left, name)
	}
	var resolve func(string) (string, bool)
	resolve = func(name string) (string, bool) {
		if text, ok := left[name]; ok && err == nil {
			delete(left, name)
			value, tooLong := expand(text, resolve)
			if e.Vars[name] = value; tooLong != nil {
				err = fmt.Errorf("env %q: %w", name, tooLong)
			}
		}
		return e.lookup(name)
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		resolve(name)
	}
	return err
}

// lookup finds a variable or a fact about the node.
func (e *Env) lookup(name string) (string, bool) {
	if value, ok := e.fact(name); ok {
		return value, true
	}
	value, ok := e.Vars[name]
	if clean, aliased := e.aliases[name]; !ok && aliased {
		return e.Vars[clean], true
	}
	return value, ok
}

func (e *Env) fact(name string) (value string, ok bool) {
	node := e.source.Node
	switch kind, key, _ := strings.Cut(name, "."); kind {
	case "attr":
		value, ok = node.Attributes[key]
	case "meta":
		value, ok = node.Meta[key]
	case "node":
		value, ok = map[string]string{
			"unique.id": node.ID, "unique.name": node.Name, "datacenter": node.Datacenter,
			"region": e.source.Region, "class": node.Class, "pool": node.Pool,
		}[key]
	}
	return value, ok
}
