package upstream

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

const bootstrapIndex = "acl_token_bootstrap"

// tableIndex is the last write to one of upstream's tables.
type tableIndex struct {
	Key   string
	Value uint64
}

func (i *tableIndex) key() key { return key{ID: i.Key} }

func (i *tableIndex) describe() string { return named("index", i.Key) }

type clusterID struct {
	ClusterID  string
	CreateTime dropped
}

func (*clusterID) key() key { return key{} }

func (*clusterID) describe() string { return "the cluster's ID" }

type schedulerConfig struct{ api.SchedulerConfiguration }

func (*schedulerConfig) key() key { return key{} }

func (*schedulerConfig) describe() string { return "the scheduler's configuration" }

func (c *converter) readSettings() {
	for index := range c.in.indexes.each(c) {
		c.out.Index = max(c.out.Index, index.Value)
		if index.Key == bootstrapIndex {
			c.out.BootstrapIndex = index.Value
		}
	}
	settings := &c.out.Settings
	// A state without an ID would be taken for a new one, and given the default settings.
	settings.ClusterID, settings.Version = model.DeriveID("upstream", c.in.meta.ID), model.LatestVersion
	for cluster := range c.in.cluster.each(c) {
		settings.ClusterID = cmp.Or(cluster.ClusterID, settings.ClusterID)
	}
	settings.Scheduler.PreemptionConfig.SystemSchedulerEnabled = true
	for config := range c.in.scheduler.each(c) {
		c.refuse(config.describe(), validate.SchedulerAlgorithm(config.SchedulerAlgorithm))
		settings.Scheduler = config.SchedulerConfiguration
	}
	settings.Scheduler.SchedulerAlgorithm = cmp.Or(settings.Scheduler.SchedulerAlgorithm, api.SchedulerAlgorithmBinpack)
}

type namespace struct {
	api.Namespace
	Hash dropped
}

func (n *namespace) key() key { return key{ID: n.Name} }

func (n *namespace) describe() string { return named("namespace", n.Name) }

type pool struct {
	api.NodePool
	Hash dropped
}

func (p *pool) key() key { return key{ID: p.Name} }

func (p *pool) describe() string { return named("node pool", p.Name) }

func (c *converter) readNamespaces() {
	for n := range c.in.namespaces.each(c) {
		c.refuse(n.describe(), validate.Namespace(&n.Namespace))
		c.out.Namespaces = append(c.out.Namespaces, &n.Namespace)
	}
	for p := range c.in.pools.each(c) {
		c.refuse(p.describe(), validate.NodePool(&p.NodePool))
		c.out.Pools = append(c.out.Pools, &p.NodePool)
	}
	missing := errors.New("it is missing, which is so in releases that are too old to read")
	if !slices.ContainsFunc(c.out.Namespaces, func(n *api.Namespace) bool { return n.Name == api.DefaultNamespace }) {
		c.refuse(named("namespace", api.DefaultNamespace), missing)
	}
	if !slices.ContainsFunc(c.out.Pools, func(p *api.NodePool) bool { return p.Name == api.NodePoolDefault }) {
		c.refuse(named("node pool", api.NodePoolDefault), missing)
	}
}
