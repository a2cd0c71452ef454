package config

import (
	"maps"
	"strings"
)

// These are the keys that upstream accepts and Drover does not honour. Where
// upstream checks no spelling inside a block, the block is listed as one key.
var (
	unsupportedRoot = noEffectKeys(`
		plugin_dir eventlog rpc reporting sentinel version`,
	).with(keys{
		"audit": block(noEffectKeys(`enabled sink filter`)),
	})

	unsupportedServer = noEffectKeys(`
		authoritative_region protocol_version enabled_schedulers start_timeout log_file
		csi_plugin_gc_threshold csi_volume_claim_gc_interval
		csi_volume_claim_gc_threshold deploy_query_rate_limit raft_boltdb raft_logstore search
		non_voting_server redundancy_zone upgrade_version license_path licenseenv`,
	).with(keys{
		"plan_rejection_tracker": block(noEffectKeys(`enabled node_threshold node_window`)),
		"client_introduction": block(noEffectKeys(`default_identity_ttl max_identity_ttl`).with(keys{
			"enforcement": scalar(oneOf("none", "warn", "strict"), introductionEnforcement),
		})),
	})

	unsupportedAutopilot = noEffectKeys(`
		enable_redundancy_zones disable_upgrade_migration enable_custom_upgrades`)

	unsupportedClient = noEffectKeys(`
		alloc_mounts_dir common_plugin_dir host_volume_plugin_dir gc_volumes_on_node_gc
		cgroup_parent users client_min_port client_max_port network_speed
		cpu_disable_dmidecode fingerprint log_file stats`)
)

const hasNoEffect = "has no effect in this version of Drover"

func (k keys) with(more keys) keys {
	maps.Copy(k, more)
	return k
}

func noEffectKeys(names string) keys {
	declared := keys{}
	for name := range strings.FieldsSeq(names) {
		declared[name] = noEffect
	}
	return declared
}

// noEffect warns of a key or a whole block, unless it asks for nothing.
func noEffect(l *loader, path string, values []node) {
	for _, n := range values {
		if !asksForNothing(n) {
			l.warn(n.at, path, hasNoEffect)
			return
		}
	}
}

// asksForNothing reports whether n holds only "" and false.
func asksForNothing(n node) bool {
	for _, child := range n.children {
		if !asksForNothing(child) {
			return false
		}
	}
	return n.text == "" || strings.EqualFold(n.text, "false")
}

var alwaysTrue = scalar(boolean, func(l *loader, path string, n node, on bool) {
	if !on {
		l.warn(n.at, path, "false has no effect: Drover never checks for updates")
	}
})

func introductionEnforcement(l *loader, path string, n node, level string) {
	switch level {
	case "strict":
		l.fail(n.at, path, "refused: this version has no introduction tokens, so any client could register")
	case "warn":
		l.warn(n.at, path, hasNoEffect)
	}
}
