package config

import (
	"time"

	"github.com/drover/drover/internal/schema"
)

// CSI configures CSI plugins and their volumes.
type CSI struct {
	// UnmountGrace bounds the wait for an ended allocation's volumes.
	UnmountGrace time.Duration
}

var _ = addSection(section{
	defaults: func(c *Config) { c.CSI.UnmountGrace = 2 * time.Minute },
	client: func(l *loader) schema.Keys {
		return schema.Keys{"csi_unmount_grace": schema.Override(&l.config.CSI.UnmountGrace, schema.DurationAtLeast(time.Second))}
	},
})
