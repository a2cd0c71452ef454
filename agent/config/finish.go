package config

import (
	"cmp"
	"path/filepath"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

const maxHostNetworks = 256

// finish derives and checks what depends on more than one key.
func (l *loader) finish() {
	c := l.config
	if !c.Server.Enabled && !c.Client.Enabled {
		l.FailAt(hcltree.Pos{}, "", "the agent has no role: set server.enabled or client.enabled, or pass -server, -client or -dev")
		return
	}
	l.requireAbsolute("data_dir", c.DataDir)
	l.mergeDeprecatedJoin()
	l.applyOptions()
	if c.Server.Enabled {
		l.finishServer(&c.Server)
	}
	if c.Client.Enabled {
		l.finishClient(&c.Client)
	}
}

func (l *loader) requireAbsolute(path, dir string) {
	if dir != "" && !filepath.IsAbs(dir) {
		l.Fail(path, "must be an absolute path, not %s", schema.Quote(dir))
	}
}

// mergeDeprecatedJoin moves the deprecated join keys of server into server_join.
func (l *loader) mergeDeprecatedJoin() {
	join, flat := &l.config.Server.ServerJoin, l.deprecatedJoin
	for _, name := range []string{"start_join", "retry_join", "retry_max", "retry_interval"} {
		if nested := "server.server_join." + name; l.IsSet("server."+name) && l.IsSet(nested) {
			l.Fail("server."+name, "is the older form of %s, which %s sets too; keep one", nested, l.Origin(nested))
		}
	}
	join.StartJoin = append(join.StartJoin, flat.StartJoin...)
	join.RetryJoin = append(join.RetryJoin, flat.RetryJoin...)
	join.RetryMaxAttempts = cmp.Or(flat.RetryMaxAttempts, join.RetryMaxAttempts)
	join.RetryInterval = cmp.Or(flat.RetryInterval, join.RetryInterval)
}

func (l *loader) finishServer(s *Server) {
	l.setServerDataDir(s)
	s.RaftMultiplier = max(s.RaftMultiplier, 1)
	if s.JobDefaultPriority > s.JobMaxPriority {
		l.Fail("server.job_default_priority", "%d is above job_max_priority (%d)", s.JobDefaultPriority, s.JobMaxPriority)
	}
	if path := "server.bootstrap_expect"; s.BootstrapExpect > 0 && s.BootstrapExpect%2 == 0 {
		l.Warn(path, "%d servers survive no more failures than %d; use an odd number",
			s.BootstrapExpect, s.BootstrapExpect-1)
	}
}

func (l *loader) setServerDataDir(s *Server) {
	const path = "server.data_dir"
	switch {
	case l.config.Dev:
		if s.DataDir != "" {
			l.Warn(path, "has no effect in dev mode, which keeps the server's state in memory")
		}
		s.DataDir = ""
	case l.config.DataDir == "":
		l.Fail("data_dir", "a server needs it; set it or pass -data-dir")
	default:
		var err error
		if s.DataDir, err = filepath.Abs(cmp.Or(s.DataDir, filepath.Join(l.config.DataDir, "server"))); err != nil {
			l.Fail(path, "%v", err)
		}
	}
}

func (l *loader) finishClient(c *Client) {
	l.requireAbsolute("client.state_dir", c.StateDir)
	l.requireAbsolute("client.alloc_dir", c.AllocDir)
	if dir := l.config.DataDir; dir != "" {
		c.StateDir = cmp.Or(c.StateDir, filepath.Join(dir, "client"))
		c.AllocDir = cmp.Or(c.AllocDir, filepath.Join(dir, "alloc"))
	}
	if !l.config.Dev && (c.StateDir == "" || c.AllocDir == "") {
		l.Fail("data_dir", "a client needs it, or else both client.state_dir and client.alloc_dir")
	}
	if path := "client.server_join.start_join"; l.IsSet(path) {
		l.Warn(path, "has no effect on a client; use retry_join")
		c.ServerJoin.StartJoin = nil
	}
	if c.MinDynamicPort > c.MaxDynamicPort {
		l.Fail(l.FirstSet("client.min_dynamic_port", "client.max_dynamic_port"),
			"the dynamic port range %d-%d is empty", c.MinDynamicPort, c.MaxDynamicPort)
	}
}
