package consul

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const table store.Table = "consul"

const (
	attributesKey = "attributes"
	versionFact   = "consul.version"
	// savedAttributesLast gives Consul time to come up after a reboot.
	savedAttributesLast = 5 * time.Minute
)

// agentSelf is the part of Consul's /v1/agent/self that becomes attributes.
type agentSelf struct {
	Config struct {
		Datacenter, NodeName, Version, Revision, Partition string
		Server                                             bool
	}
	DebugConfig struct {
		ConnectEnabled                 bool
		GRPCPort, GRPCTLSPort, DNSPort int
		DNSAddrs                       []string
	}
}

func (a *Agent) describe(ctx context.Context) (map[string]string, error) {
	var self agentSelf
	if err := a.get(ctx, "/v1/agent/self", &self); err != nil {
		return nil, err
	}
	config, debug := self.Config, self.DebugConfig
	if config.Version == "" {
		return nil, errors.New("the answer from /v1/agent/self holds no version")
	}
	sku, grpc := "oss", debug.GRPCPort
	if strings.Contains(config.Version, "+ent") {
		sku = "ent"
	}
	if strings.HasPrefix(a.endpoint.Address, "https:") && debug.GRPCTLSPort > 0 {
		grpc = debug.GRPCTLSPort
	}
	found := map[string]string{
		versionFact: config.Version, "consul.revision": config.Revision, "consul.sku": sku,
		"consul.datacenter": config.Datacenter, "consul.partition": config.Partition, "unique.consul.name": config.NodeName,
		"consul.server": strconv.FormatBool(config.Server), "consul.connect": strconv.FormatBool(debug.ConnectEnabled),
		"consul.ft.namespaces": strconv.FormatBool(sku == "ent"),
		"consul.grpc":          strconv.Itoa(grpc), "consul.dns.port": strconv.Itoa(debug.DNSPort),
	}
	for _, address := range debug.DNSAddrs {
		_, hostPort, _ := strings.Cut(address, "://")
		if host, _, err := net.SplitHostPort(hostPort); err == nil && net.ParseIP(host).IsGlobalUnicast() {
			found["unique.consul.dns.addr"] = host
		}
	}
	maps.DeleteFunc(found, func(_, value string) bool { return value == "" })
	return found, nil
}

// restoreAttributes publishes the attributes that the last run found. Otherwise the
// node would briefly not qualify for the allocations that it runs.
func (c *Client) restoreAttributes() error {
	records, err := c.node.Store.Read(table)
	if saved := records[attributesKey]; err == nil && saved != nil {
		err = json.Unmarshal(saved, &c.attributes)
		c.publishAttributes()
	}
	return err
}

func (c *Client) publishAttributes() {
	shown := c.attributes
	c.node.SetFacts(ID, func(facts *model.NodeFacts) { maps.Copy(facts.Attributes, shown) })
}

// fingerprint keeps the attributes through an outage, so that no allocation is
// replaced because of one. Only those of an earlier run can lapse.
func (c *Client) fingerprint(ctx context.Context) {
	var failures int
	var reached, warned bool
	for began := time.Now(); ; {
		pause := idlePause
		found, err := c.describe(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil && !reached:
			reached = true
			c.Services.Prune()
		case err != nil:
			pause = idleBackoff.Delay(failures)
			if failures++; reached || time.Since(began) < savedAttributesLast || c.Services.InUse() {
				found = c.attributes
			}
			if refused(err) && !warned {
				warned = true
				c.logger.Warn("Consul refuses to describe itself; the agent's token needs agent:read", "error", err)
			}
		}
		if !maps.Equal(found, c.attributes) {
			c.setAttributes(found, err)
		}
		if !retry.Sleep(ctx, pause) {
			return
		}
	}
}

func (c *Client) setAttributes(found map[string]string, why error) {
	if why != nil {
		c.logger.Warn("this node takes no more jobs with Consul services", "error", why)
	} else {
		c.logger.Info("found Consul", "version", found[versionFact])
	}
	c.attributes = found
	saved, err := json.Marshal(found)
	if err == nil {
		err = c.node.Store.Write(store.Change{Table: table, Key: attributesKey, Value: saved})
	}
	if err != nil {
		c.logger.Error("cannot save Consul's attributes", "error", err)
	}
	c.publishAttributes()
}
