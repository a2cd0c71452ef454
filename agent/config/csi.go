package config

import "time"

// CSI configures CSI plugins and their volumes.
type CSI struct {
	// UnmountGrace bounds the wait for an ended allocation's volumes.
	UnmountGrace time.Duration
}

var _ = addSection(section{
	defaults: func(c *Config) { c.CSI.UnmountGrace = 2 * time.Minute },
	client: func(l *loader) keys {
		return keys{"csi_unmount_grace": override(&l.config.CSI.UnmountGrace, durationFrom(time.Second))}
	},
})
