package container

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
)

// describeEvery is for changes that the engine's identity does not show, such as a reload that adds a runtime.
const describeEvery = time.Minute

// engineInfo caches the default engine's description of itself. Asking for that costs far
// more than a ping, and a busy engine must not be taken for a dead one.
type engineInfo struct {
	mu         sync.Mutex
	detected   bool
	identity   string
	attributes map[string]string
	at         time.Time
}

// Fingerprint implements driver.Driver.
func (d *Driver) Fingerprint(ctx context.Context) driver.Fingerprint {
	e, known := d.engines[plugin.DefaultSocket], &d.known
	known.mu.Lock()
	defer known.mu.Unlock()
	identity, err := "", errors.New("there is no such socket")
	if e.SocketExists() {
		identity, err = e.Check(ctx)
	}
	if err != nil {
		known.at = time.Time{}
		return driver.Fingerprint{Detected: known.detected, Description: fmt.Sprintf("Failed to connect to %s at %s: %v", d.Name(), e.Endpoint, err)}
	}
	if known.detected = true; identity != known.identity || time.Since(known.at) > describeEvery {
		if found, err := d.dialect.attributes(ctx, e); err == nil {
			known.attributes, known.identity, known.at = found, identity, time.Now()
		} else {
			d.config.Logger.Warn("the engine does not describe itself", "error", err)
		}
	}
	prefix := "driver." + d.Name()
	attributes := map[string]string{prefix: "1"}
	for name, value := range known.attributes {
		attributes[prefix+"."+name] = value
	}
	for name, on := range map[string]bool{"privileged": d.plugin.AllowPrivileged, "volumes": d.plugin.Volumes} {
		if on {
			attributes[prefix+"."+name+".enabled"] = "true"
		}
	}
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy", Attributes: attributes}
}
