package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	notesKey = "notes"

	fingerprintEvery   = 30 * time.Second
	fingerprintTimeout = 5 * time.Second
	// maxDynamicMetaBytes bounds all keys and values together: every server stores them.
	maxDynamicMetaBytes = 256 << 10
)

var metaKey = regexp.MustCompile(`^[\pL_][\pL\pN_-]*(\.[\pL_][\pL\pN_-]*)*$`)

// notes is what the client saves about the node. A map in it is replaced, never changed.
type notes struct {
	// Meta is the dynamic meta. A nil value hides a key of the configuration.
	Meta        map[string]*string `json:",omitempty"`
	SilentSince time.Time          `json:",omitzero"`
	// ServerACLs is from the last lease, so that a restart leaves no gap.
	ServerACLs bool `json:",omitempty"`
}

func (c *Client) loadNotes() error {
	records, err := c.store.Read(store.Node)
	if saved := records[notesKey]; saved != nil {
		err = json.Unmarshal(saved, &c.notes)
	}
	if err != nil {
		return fmt.Errorf("reading the node's saved state: %w", err)
	}
	c.lease.serverACLs.Store(c.notes.ServerACLs)
	return nil
}

func (c *Client) readNotes() notes {
	c.notesMu.Lock()
	defer c.notesMu.Unlock()
	return c.notes
}

func (c *Client) editNotes(edit func(*notes)) error {
	c.notesMu.Lock()
	defer c.notesMu.Unlock()
	edited := c.notes
	edit(&edited)
	return c.saveNotes(edited)
}

// saveNotes needs notesMu.
func (c *Client) saveNotes(edited notes) error {
	encoded, err := json.Marshal(edited)
	if err == nil {
		err = c.store.Write(store.Change{Table: store.Node, Key: notesKey, Value: encoded})
	}
	if err == nil {
		c.notes = edited
	}
	return err
}

// Facts is what the client tells the servers about its machine. The caller must
// not change its maps and lists.
func (c *Client) Facts() model.NodeFacts { return *c.facts.Load() }

func (c *Client) reserved() model.Capacity {
	r := c.config.Reserved
	return model.Capacity{CPU: int64(r.CPU), Cores: r.Cores, MemoryMB: int64(r.MemoryMB), DiskMB: int64(r.DiskMB)}
}

func (c *Client) measure() (err error) {
	config := c.config
	c.machine, err = fingerprint.Measure(fingerprint.Options{
		AllocDir: config.AllocDir, Reserved: c.reserved(),
		Interface: config.NetworkInterface, PreferredFamily: config.PreferredAddressFamily, HostNetworks: config.HostNetworks,
		Total: model.Capacity{
			CPU: int64(config.CPUTotalCompute), Cores: config.ReservableCores,
			MemoryMB: int64(config.MemoryTotalMB), DiskMB: int64(config.DiskTotalMB),
		},
	})
	if err != nil {
		return fmt.Errorf("fingerprinting the node: %w", err)
	}
	c.machine.Attributes["unique.advertise.address"] = config.HTTPAddr
	c.machine.Total.DiskMB = cmp.Or(int64(config.DiskFreeMB), c.machine.Total.DiskMB)
	c.measured = model.NodeFacts{
		ID: c.NodeID(), Name: cmp.Or(config.Name, c.machine.Attributes["unique.hostname"]), HTTPAddr: config.HTTPAddr, HTTPS: config.HTTPS,
		Datacenter: config.Datacenter, Pool: config.Pool, Class: config.Class,
		Attributes: c.machine.Attributes, Meta: c.mergedMeta(),
		Total: c.machine.Total, Reserved: c.reserved(), MaxAllocs: config.MaxAllocs,
		Addresses: c.machine.Addresses, ReservedPorts: config.Reserved.Ports,
		MinDynamicPort: config.MinDynamicPort, MaxDynamicPort: config.MaxDynamicPort,
	}
	c.composeFacts()
	c.fingerprintDrivers()
	return nil
}

func (c *Client) watchDrivers() {
	for retry.Sleep(c.ctx, fingerprintEvery) {
		if c.fingerprintDrivers() {
			c.lease.registerSoon()
		}
	}
}

func (c *Client) fingerprintDrivers() (changed bool) {
	before, drivers := c.Facts().Drivers, map[string]api.DriverInfo{}
	attributes := maps.Clone(c.machine.Attributes)
	for _, d := range c.config.Drivers {
		ctx, cancel := context.WithTimeout(c.ctx, fingerprintTimeout)
		found := d.Fingerprint(ctx)
		cancel()
		info, known := before[d.Name()]
		if !known || info.Detected != found.Detected || info.Healthy != found.Healthy ||
			info.HealthDescription != found.Description || !maps.Equal(info.Attributes, found.Attributes) {
			changed = true
			info = api.DriverInfo{
				Attributes: found.Attributes, Detected: found.Detected, Healthy: found.Healthy,
				HealthDescription: found.Description, UpdateTime: time.Now().UTC(),
			}
		}
		drivers[d.Name()] = info
		maps.Copy(attributes, found.Attributes)
	}
	c.notesMu.Lock()
	defer c.notesMu.Unlock()
	c.measured.Drivers, c.measured.Attributes = drivers, attributes
	c.composeFacts()
	return changed
}

// mergedMeta needs notesMu.
func (c *Client) mergedMeta() map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, c.config.Meta)
	for key, value := range c.notes.Meta {
		if delete(merged, key); value != nil {
			merged[key] = *value
		}
	}
	return merged
}

// Meta returns the node's meta, and the two parts that it is made of.
func (c *Client) Meta() *api.NodeMetaResponse {
	c.notesMu.Lock()
	defer c.notesMu.Unlock()
	meta := &api.NodeMetaResponse{Meta: c.mergedMeta(), Dynamic: map[string]*string{}, Static: map[string]string{}}
	maps.Copy(meta.Dynamic, c.notes.Meta)
	maps.Copy(meta.Static, c.config.Meta)
	return meta
}

// ApplyMeta sets dynamic meta, and unsets the keys whose value is nil. It
// returns once the servers know, or have been tried; then they are told later.
func (c *Client) ApplyMeta(ctx context.Context, changes map[string]*string) (*api.NodeMetaResponse, error) {
	if len(changes) == 0 {
		return nil, model.Invalid.Errorf("missing required Meta object")
	}
	if err := c.changeMeta(changes); err != nil {
		return nil, err
	}
	select {
	case <-c.lease.registerSoon():
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	return c.Meta(), nil
}

func (c *Client) changeMeta(changes map[string]*string) error {
	c.notesMu.Lock()
	defer c.notesMu.Unlock()
	edited := c.notes
	edited.Meta = map[string]*string{}
	maps.Copy(edited.Meta, c.notes.Meta)
	for key, value := range changes {
		_, static := c.config.Meta[key]
		switch {
		case !metaKey.MatchString(key):
			return model.Invalid.Errorf("%q is invalid; metadata keys must be valid dotted hcl identifiers", key)
		case value != nil:
			edited.Meta[key] = new(*value)
		case static:
			edited.Meta[key] = nil
		default:
			delete(edited.Meta, key)
		}
	}
	size := 0
	for key, value := range edited.Meta {
		if size += len(key); value != nil {
			size += len(*value)
		}
	}
	if size > maxDynamicMetaBytes {
		return model.Invalid.Errorf("the node's dynamic meta would take %d bytes, and the limit is %d", size, maxDynamicMetaBytes)
	}
	if err := c.saveNotes(edited); err != nil {
		return err
	}
	c.measured.Meta = c.mergedMeta()
	c.composeFacts()
	return nil
}
