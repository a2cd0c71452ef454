package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/jobspec/admit"
)

// A Check gathers what Drover would refuse or treat differently. It changes nothing.
// Give it the configuration first, then the cluster, then job files: each supplies the
// settings against which the later ones are validated.
type Check struct {
	// InPlace leaves out what holds only for a move to another cluster.
	InPlace bool
	Entries []Entry
	// Examined counts the objects and files.
	Examined int

	limits     admit.Options
	configured bool
	// oversubscribed has the node pools that decide on memory oversubscription for themselves.
	oversubscribed map[string]*bool

	// guards is by driver. It is nil while nothing is known of the nodes.
	guards map[string]nodeGuards
	// client is nil unless a client's configuration was given.
	client *config.Config
}

// Config checks the files and folders of one agent, and returns its settings unless they are refused.
func (c *Check) Config(paths []string, flags ...string) *config.Config {
	ref := Ref{Kind: "configuration"}
	settings, warnings, err := config.Inspect(paths, flags...)
	c.Examined += max(len(paths), 1)
	c.Entries = append(append(c.Entries, ref.entries(Refused, causes(err))...), ref.entries(Warning, warnings)...)
	if err != nil {
		return nil
	}
	differs := func(text string) {
		if !c.InPlace {
			c.Add(ref, Differs, "%s (docs/guides/side-by-side.md)", text)
		}
	}
	differs("Without a takeover, Drover needs a data_dir of its own, and joins only Drover's servers")
	if consul := settings.Consul; settings.Server.Enabled && consul.AutoAdvertise && consul.Server.ServiceName == "nomad" {
		differs("While both clusters use one Consul, Drover needs another consul.server_service_name, or upstream's agents will try to join it")
	}
	if !settings.ACL.Enabled && !settings.TLS.HTTP && len(settings.HTTPAllowedHosts) == 0 && onLoopback(settings.HTTPBindText) {
		c.Entries = append(c.Entries, ref.entry(Differs, "On loopback and without ACLs, the agent refuses requests under a Host name that is not its own; "+
			"put a proxy's name in http_allowed_hosts (docs/reference/ui.md)"))
	}
	if settings.Client.Enabled || !settings.Server.Enabled {
		c.useClient(settings)
		c.Entries = append(c.Entries, hiddenChrootEnv(ref, settings)...)
	}
	if server := settings.Server; server.Enabled {
		c.configured = true
		c.limits = admit.Options{
			DefaultPriority: server.JobDefaultPriority, MaxPriority: server.JobMaxPriority, MaxCount: cmp.Or(server.JobMaxCount, -1),
			MemoryOversubscription: server.DefaultSchedulerConfig.MemoryOversubscriptionEnabled,
		}
	}
	return settings
}

// onLoopback goes by the text of an address template, which may be meant for another machine.
func onLoopback(addresses string) bool {
	if strings.Contains(addresses, `"lo"`) || strings.Contains(addresses, `include "flags" "loopback"`) {
		return true
	}
	return slices.ContainsFunc(strings.Fields(addresses), func(host string) bool {
		ip, _ := netip.ParseAddr(strings.Trim(host, "[]"))
		return ip.IsLoopback() || host == "localhost"
	})
}

// JobFile checks a parsed file. Give it the error instead, if it could not be parsed.
func (c *Check) JobFile(path string, job *api.Job, warnings []string, err error) {
	ref := Ref{Kind: "file", Name: path}
	c.Examined++
	c.Entries = append(c.Entries, ref.entries(Warning, warnings)...)
	if err != nil {
		c.Entries = append(c.Entries, ref.entries(Refused, causes(err))...)
	} else {
		c.Entries = append(c.Entries, c.validate(ref, job)...)
	}
}

func (c *Check) validate(ref Ref, job *api.Job) []Entry {
	options := c.limits
	options.MemoryOversubscription = *cmp.Or(c.oversubscribed[ptr.Deref(job.NodePool)], &options.MemoryOversubscription)
	admitted, err := admit.Job(job, options)
	if refusal, ok := errors.AsType[*admit.Refusal](err); ok {
		return append(ref.entries(Refused, refusal.Problems), ref.entries(Warning, refusal.Warnings)...)
	}
	return slices.Concat(ref.entries(Warning, admitted.Warnings), c.guardsOf(ref, admitted.Spec), c.jailsOf(ref, admitted.Spec), c.differencesOf(ref, admitted.Spec))
}

// Cluster checks all that an import would read, and the nodes.
func (c *Check) Cluster(ctx context.Context, client *api.Client) (err error) {
	s := &source{validate: func(_ context.Context, ref Ref, job *api.Job) ([]Entry, error) { return c.validate(ref, job), nil }}
	if s.reader, err = newReader(ctx, "source", client); err != nil {
		return err
	}
	if err := c.readSourceSettings(ctx, s); err != nil {
		return err
	}
	if err := c.nodes(ctx, s); err != nil {
		return err
	}
	all, err := s.inventory(ctx)
	if err != nil {
		return err
	}
	for _, item := range all {
		o, err := s.fetch(ctx, item)
		if err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
		tags, err := s.checkTags(ctx, ptr.Deref(o))
		if err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
		c.Entries = append(append(c.Entries, ptr.Deref(o).notes...), tags...)
	}
	if err := s.checkNodes(ctx); err != nil {
		return err
	}
	c.Examined += len(all)
	c.Entries = append(c.Entries, s.notes...)
	return nil
}

// readSourceSettings assumes that Drover's servers will be configured like the source's.
func (c *Check) readSourceSettings(ctx context.Context, s *source) error {
	scheduler, err := s.scheduler(ctx)
	if err != nil {
		return err
	}
	pools, err := list[api.NodePool](ctx, s.reader, "", "node/pools")
	if err != nil {
		return err
	}
	c.limits.MemoryOversubscription, c.oversubscribed = scheduler.MemoryOversubscriptionEnabled, map[string]*bool{}
	for _, pool := range pools {
		c.oversubscribed[pool.Name] = ptr.Deref(pool.SchedulerConfiguration).MemoryOversubscriptionEnabled
	}
	if c.configured {
		return nil
	}
	type agentSelf struct {
		Config struct {
			Server struct {
				JobDefaultPriority, JobMaxPriority int
				JobMaxCount                        *int
			}
		}
	}
	self, err := get[agentSelf](ctx, s.reader, "", "agent/self")
	server := ptr.Deref(self).Config.Server
	c.limits.DefaultPriority, c.limits.MaxPriority = server.JobDefaultPriority, server.JobMaxPriority
	if server.JobMaxCount != nil {
		c.limits.MaxCount = cmp.Or(*server.JobMaxCount, -1)
	}
	return err
}

func (c *Check) nodes(ctx context.Context, s *source) error {
	stubs, err := list[struct{ ID, Name string }](ctx, s.reader, "", "nodes")
	c.Examined += len(stubs)
	var attributes []map[string]string
	for _, stub := range stubs {
		node, err := get[struct{ Attributes map[string]string }](ctx, s.reader, "", "node/"+escape(stub.ID))
		if err != nil {
			return err
		}
		attributes = append(attributes, ptr.Deref(node).Attributes)
		if kernel := ptr.Deref(node).Attributes["kernel.name"]; kernel != "" && kernel != "linux" {
			c.Entries = append(c.Entries, Ref{Kind: "node", Name: stub.Name}.entry(Refused, "it runs %s, and Drover's agent only Linux", kernel))
		}
	}
	c.useNodes(attributes, s.drover)
	return err
}
