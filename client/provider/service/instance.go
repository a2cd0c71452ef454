package service

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/model"
)

// instance is a service with its variables interpolated and its address resolved. It never changes.
type instance struct {
	id, name string
	// spec is as the job has it, and task is empty for a service of the group.
	spec *api.Service
	task string

	tags                  []string
	meta, taggedAddresses map[string]string
	address               address
	checks                []check
}

// check is a service check with its variables interpolated and its address resolved.
type check struct {
	api.ServiceCheck
	id     string
	target address
}

func (c check) hostPort() string {
	return net.JoinHostPort(cmp.Or(c.target.host, "127.0.0.1"), strconv.Itoa(c.target.port))
}

// url keeps the host whatever the path holds.
func (c check) url() (string, error) {
	path, err := url.Parse(c.Path)
	if err != nil {
		return "", err
	}
	whole := url.URL{Scheme: cmp.Or(c.Protocol, "http"), Host: c.hostPort(), Path: path.Path, RawPath: path.RawPath, RawQuery: path.RawQuery}
	return whole.String(), nil
}

// interpolator interpolates, and keeps its first error.
type interpolator struct {
	env *taskenv.Env
	err error
}

func (f *interpolator) text(text string) string {
	filled, err := f.env.Expand(text)
	f.err = cmp.Or(f.err, err)
	return filled
}

func (f *interpolator) list(texts []string) (filled []string) {
	for _, text := range texts {
		filled = append(filled, f.text(text))
	}
	return filled
}

func fillMap[V any](f *interpolator, values map[string]V, fill func(V) V) map[string]V {
	if len(values) == 0 {
		return nil
	}
	filled := make(map[string]V, len(values))
	for key, value := range values {
		filled[f.text(key)] = fill(value)
	}
	return filled
}

func (a *allocation) resolve(view provide.View, d declared) (*instance, error) {
	env, err := a.Env(d.taskName())
	if err != nil {
		return nil, err
	}
	f := &interpolator{env: env}
	tags, meta := d.Tags, d.Meta
	if view.Alloc.Canary && len(d.CanaryTags) > 0 {
		tags = d.CanaryTags
	}
	if view.Alloc.Canary && len(d.CanaryMeta) > 0 {
		meta = d.CanaryMeta
	}
	in := &instance{
		name: f.text(d.Name), spec: d.Service, task: d.taskName(),
		tags: f.list(tags), meta: fillMap(f, meta, f.text), taggedAddresses: fillMap(f, d.TaggedAddresses, f.text),
	}
	if in.name == "" || strings.ContainsFunc(in.name, func(r rune) bool { return r <= ' ' || strings.ContainsRune("${}/", r) }) {
		return nil, fmt.Errorf("its name comes out as %q", in.name)
	}
	label, custom := f.text(d.PortLabel), f.text(d.Address)
	if id := cmp.Or(in.task, "group-"+view.Alloc.GroupName) + "-" + in.name + "-" + label; a.inherited != nil {
		in.id = a.inherited.Prefix + id
	} else {
		in.id = a.backendOf(d.Provider).idPrefix() + pathSafe(id)
	}
	where := a.networks(view, in.task, d.TaskName)
	if in.address, err = where.find(d.AddressMode, custom, label); err != nil {
		return nil, err
	}
	for i, spec := range d.Checks {
		c := check{ServiceCheck: f.check(spec)}
		if c.Type == model.CheckScript {
			// A group's script is interpolated with the environment of the task that it runs in.
			inTask := &interpolator{}
			if inTask.env, err = a.Env(c.TaskName); err == nil {
				c.Command, c.Args = inTask.text(spec.Command), inTask.list(spec.Args)
				err = inTask.err
			}
		} else {
			mode := c.AddressMode
			if mode == "" && custom != "" {
				mode = model.AddressAuto
			}
			c.target, err = a.networks(view, in.task, c.TaskName).find(mode, custom, cmp.Or(c.PortLabel, label))
		}
		if err != nil {
			return nil, fmt.Errorf("check %q: %w", c.Name, err)
		}
		c.id = checkID(in.id, i, c)
		in.checks = append(in.checks, c)
	}
	return in, f.err
}

func (f *interpolator) check(c api.ServiceCheck) api.ServiceCheck {
	for _, field := range []*string{&c.Name, &c.Path, &c.Protocol, &c.PortLabel, &c.Method, &c.Body, &c.GRPCService, &c.TLSServerName, &c.Notes} {
		*field = f.text(*field)
	}
	c.Type, c.Protocol, c.Method = strings.ToLower(c.Type), strings.ToLower(c.Protocol), strings.ToUpper(c.Method)
	c.Header = fillMap(f, c.Header, f.list)
	return c
}

// checkID changes with the check, so that an edited one has to pass anew.
func checkID(serviceID string, index int, c check) string {
	// A ServiceCheck holds nothing that cannot be encoded.
	encoded, _ := json.Marshal(c.ServiceCheck)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s %s", serviceID, index, c.hostPort(), encoded))
	return fmt.Sprintf("%x", sum[:16])
}

// pathSafe makes a text safe as part of a URL's path.
func pathSafe(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`/\?#%`, r) {
			return '_'
		}
		return r
	}, text)
}
