package upstream

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

// tableIndex is the last write to one of upstream's tables.
type tableIndex struct {
	Key   string
	Value uint64
}

func (i *tableIndex) describe() string { return named("index", i.Key) }

type clusterID struct {
	ClusterID  string
	CreateTime dropped
}

func (*clusterID) describe() string { return "the cluster's ID" }

type schedulerConfig struct{ api.SchedulerConfiguration }

func (*schedulerConfig) describe() string { return "the scheduler's configuration" }

func (c *converter) readSettings(meta Meta) {
	for index := range each[tableIndex](c, kindIndex) {
		c.out.Index = max(c.out.Index, index.Value)
		if index.Key == "acl_token_bootstrap" {
			c.out.BootstrapIndex = index.Value
		}
	}
	settings := &c.out.Settings
	// A state without an ID would be taken for a new one, and given the default settings.
	settings.ClusterID, settings.Version = model.DeriveID("upstream", meta.ID), model.LatestVersion
	for cluster := range each[clusterID](c, kindCluster) {
		settings.ClusterID = cmp.Or(cluster.ClusterID, settings.ClusterID)
	}
	settings.Scheduler.PreemptionConfig.SystemSchedulerEnabled = true
	for config := range each[schedulerConfig](c, kindScheduler) {
		c.refuse(config.describe(), validate.SchedulerAlgorithm(config.SchedulerAlgorithm))
		settings.Scheduler = config.SchedulerConfiguration
	}
	settings.Scheduler.SchedulerAlgorithm = cmp.Or(settings.Scheduler.SchedulerAlgorithm, api.SchedulerAlgorithmBinpack)
}

type namespace struct {
	api.Namespace
	Hash dropped
}

func (n *namespace) describe() string { return named("namespace", n.Name) }

type pool struct {
	api.NodePool
	Hash dropped
}

func (p *pool) describe() string { return named("node pool", p.Name) }

func (c *converter) readNamespaces() {
	for n := range each[namespace](c, kindNamespace) {
		c.refuse(n.describe(), validate.Namespace(&n.Namespace))
		c.out.Namespaces = append(c.out.Namespaces, &n.Namespace)
	}
	for p := range each[pool](c, kindPool) {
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
