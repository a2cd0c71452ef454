package config

import (
	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// These are the keys that upstream accepts and Drover does not honour. Where
// upstream checks no spelling inside a block, the block is listed as one key.
var (
	unsupportedRoot = section.NoEffectKeys(`
		plugin_dir eventlog rpc reporting sentinel version`,
	).With(schema.Keys{
		"audit": schema.Block(section.NoEffectKeys(`enabled sink filter`)),
	})

	unsupportedServer = section.NoEffectKeys(`
		authoritative_region protocol_version enabled_schedulers start_timeout log_file
		csi_plugin_gc_threshold csi_volume_claim_gc_interval
		csi_volume_claim_gc_threshold deploy_query_rate_limit raft_boltdb raft_logstore search
		non_voting_server redundancy_zone upgrade_version license_path licenseenv`,
	).With(schema.Keys{
		"plan_rejection_tracker": schema.Block(section.NoEffectKeys(`enabled node_threshold node_window`)),
		"client_introduction": schema.Block(section.NoEffectKeys(`default_identity_ttl max_identity_ttl`).With(schema.Keys{
			"enforcement": schema.Scalar(schema.OneOf("none", "warn", "strict"), introductionEnforcement),
		})),
	})

	unsupportedAutopilot = section.NoEffectKeys(`
		enable_redundancy_zones disable_upgrade_migration enable_custom_upgrades`)

	unsupportedClient = section.NoEffectKeys(`
		alloc_mounts_dir common_plugin_dir host_volume_plugin_dir gc_volumes_on_node_gc
		cgroup_parent users client_min_port client_max_port network_speed
		cpu_disable_dmidecode fingerprint log_file stats`)
)

var alwaysTrue = schema.Scalar(schema.Bool, func(d *schema.Decoder, path string, n hcltree.Node, on bool) {
	if !on {
		d.WarnAt(n.Pos, path, "false has no effect: Drover never checks for updates")
	}
})

func introductionEnforcement(d *schema.Decoder, path string, n hcltree.Node, level string) {
	switch level {
	case "strict":
		d.FailAt(n.Pos, path, "refused: this version has no introduction tokens, so any client could register")
	case "warn":
		d.WarnAt(n.Pos, path, section.HasNoEffect)
	}
}
