package providers

import (
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// CSI configures CSI plugins and their volumes.
type CSI struct {
	// UnmountGrace bounds the wait for an ended allocation's volumes.
	UnmountGrace time.Duration
}

// Section sets the defaults and returns the keys that change them.
func (c *CSI) Section() section.Section {
	c.UnmountGrace = 2 * time.Minute
	return section.Section{
		Client: schema.Keys{"csi_unmount_grace": schema.Override(&c.UnmountGrace, schema.DurationAtLeast(time.Second))},
	}
}
