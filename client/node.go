package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/prometheus/procfs"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	recordKey = "notes"

	fingerprintEvery   = 30 * time.Second
	fingerprintTimeout = 5 * time.Second
)

// nodeRecord is what the client saves about the node. A map in it is replaced, never changed.
type nodeRecord struct {
	// Meta is the dynamic meta. A nil value hides a key of the configuration.
	Meta map[string]*string `json:",omitempty"`
	// SilentSince is the time of the last good heartbeat. It is kept only while stop_on_client_after counts from it.
	SilentSince time.Time `json:",omitzero"`
	// ServerACLs is from the last lease, so that a restart leaves no gap.
	ServerACLs bool `json:",omitempty"`
	// RollingBack is set by Client.RollBack.
	RollingBack bool `json:",omitempty"`
}

// nodeState is what the client knows about its own node: the facts that it tells
// the servers, and the record that it saves.
type nodeState struct {
	config  *Config
	store   *store.Store
	machine *fingerprint.Machine
	facts   atomic.Pointer[model.NodeFacts]

	// mu orders changes to the record, and to the facts.
	mu    sync.Mutex
	saved nodeRecord
	// measured is the facts without the providers' edits.
	measured  model.NodeFacts
	factEdits map[string]func(*model.NodeFacts)
}

func (s *nodeState) loadRecord() error {
	records, err := s.store.Read(store.Node)
	if err != nil {
		return fmt.Errorf("reading the node's saved state: %w", err)
	}
	if saved := records[recordKey]; saved != nil {
		if err := json.Unmarshal(saved, &s.saved); err != nil {
			s.config.Logger.Error("the node's saved record is damaged, so its dynamic meta is lost", "error", err)
			// Until a server says otherwise, assume the safer setting.
			s.saved = nodeRecord{ServerACLs: true}
		}
	}
	return nil
}

// currentBoot leaves out what the system cannot tell, and then no reboot is noticed.
func currentBoot(id string) lifecycle.Boot {
	boot := lifecycle.Boot{ID: id, AgentStart: time.Now()}
	if id != "" {
		return boot
	}
	boot.ID, _ = proc.BootID()
	if system, err := procfs.NewDefaultFS(); err == nil {
		if stat, err := system.Stat(); err == nil {
			boot.Time = bootTime(time.Unix(int64(stat.BootTime), 0), os.DevNull)
		}
	}
	return boot
}

// bootTime corrects the kernel's figure, which moves with each step of the clock and would then
// put the boot after a task's start. A file that was made at boot keeps the time that it was given.
func bootTime(byKernel time.Time, madeAtBoot string) time.Time {
	if info, err := os.Stat(madeAtBoot); err == nil && info.ModTime().Before(byKernel) {
		return info.ModTime()
	}
	return byKernel
}

func (s *nodeState) record() nodeRecord {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saved
}

func (s *nodeState) editRecord(edit func(*nodeRecord)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	edited := s.saved
	edit(&edited)
	return s.saveRecord(edited)
}

// saveRecord needs mu.
func (s *nodeState) saveRecord(edited nodeRecord) error {
	encoded, err := json.Marshal(edited)
	if err == nil {
		err = s.store.Write(store.Change{Table: store.Node, Key: recordKey, Value: encoded})
	}
	if err == nil {
		s.saved = edited
	}
	return err
}

// Facts is what the client tells the servers about its machine. The caller must
// not change its maps and lists.
func (c *Client) Facts() model.NodeFacts { return *c.state.facts.Load() }

func (s *nodeState) reserved() model.Capacity {
	r := s.config.Reserved
	return model.Capacity{CPU: int64(r.CPU), Cores: r.Cores, MemoryMB: int64(r.MemoryMB), DiskMB: int64(r.DiskMB)}
}

func (s *nodeState) measure(ctx context.Context, nodeID string) (err error) {
	config := s.config
	s.machine, err = fingerprint.Measure(fingerprint.Options{
		AllocDir: config.AllocDir, Reserved: s.reserved(),
		Interface: config.NetworkInterface, PreferredFamily: config.PreferredAddressFamily, HostNetworks: config.HostNetworks,
		Total: model.Capacity{
			CPU: int64(config.CPUTotalCompute), Cores: config.ReservableCores,
			MemoryMB: int64(config.MemoryTotalMB), DiskMB: int64(config.DiskTotalMB),
		},
	})
	if err != nil {
		return fmt.Errorf("fingerprinting the node: %w", err)
	}
	s.machine.Attributes["unique.advertise.address"] = config.HTTPAddr
	s.machine.Total.DiskMB = cmp.Or(int64(config.DiskFreeMB), s.machine.Total.DiskMB)
	s.measured = model.NodeFacts{
		ID: nodeID, Name: cmp.Or(config.Name, s.machine.Attributes["unique.hostname"]), HTTPAddr: config.HTTPAddr, HTTPS: config.HTTPS,
		Datacenter: config.Datacenter, Pool: config.Pool, Class: config.Class,
		Attributes: s.machine.Attributes, Meta: s.mergedMeta(),
		Total: s.machine.Total, Reserved: s.reserved(), MaxAllocs: config.MaxAllocs,
		Addresses: s.machine.Addresses, ReservedPorts: config.Reserved.Ports,
		MinDynamicPort: config.MinDynamicPort, MaxDynamicPort: config.MaxDynamicPort,
	}
	s.composeFacts()
	s.fingerprintDrivers(ctx)
	return nil
}

func watchDrivers(c *Client) {
	for retry.Sleep(c.ctx, fingerprintEvery) {
		if c.state.fingerprintDrivers(c.ctx) {
			c.lease.registerSoon()
		}
	}
}

func (s *nodeState) fingerprintDrivers(ctx context.Context) (changed bool) {
	before, drivers := s.facts.Load().Drivers, map[string]api.DriverInfo{}
	attributes := maps.Clone(s.machine.Attributes)
	for _, d := range s.config.Drivers {
		ctx, cancel := context.WithTimeout(ctx, fingerprintTimeout)
		var found driver.Fingerprint
		panics.Guard(s.config.Logger, fmt.Sprintf("driver %q", d.Name()), func() { found = d.Fingerprint(ctx) }, func(err error) {
			found = driver.Fingerprint{Detected: true, Description: err.Error()}
		})()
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
	s.mu.Lock()
	defer s.mu.Unlock()
	s.measured.Drivers, s.measured.Attributes = drivers, attributes
	s.composeFacts()
	return changed
}

func (s *nodeState) setEdit(name string, edit func(*model.NodeFacts)) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.factEdits[name] = edit
	return s.composeFacts()
}

// composeFacts needs mu, or that nothing else runs yet.
func (s *nodeState) composeFacts() (changed bool) {
	facts := s.measured
	facts.Attributes = maps.Clone(facts.Attributes)
	for _, name := range slices.Sorted(maps.Keys(s.factEdits)) {
		s.factEdits[name](&facts)
	}
	return !reflect.DeepEqual(s.facts.Swap(&facts), &facts)
}
