package agent

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/config/providers"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/nomad/upstream"
)

const (
	// consulLeaveTimeout is how long a shutdown waits to deregister the agent.
	consulLeaveTimeout = 2 * time.Second
	// The pause between searches for servers in Consul grows by half, from the first to the slowest.
	firstDiscovery, slowestDiscovery = 250 * time.Millisecond, 5 * time.Second
)

// consulClients are the agent's connections to Consul. client is nil on a server-only agent.
type consulClients struct {
	agent  *consul.Agent
	client *consul.Client
}

// prepareConsul reads the token and certificate files. It does not contact Consul.
func (a *agent) prepareConsul() (err error) {
	c := a.config.Consul
	endpoint := provide.Endpoint{
		Address: c.Address, Token: c.Token, Namespace: c.Namespace, BasicAuth: c.Auth,
		CAFile: c.CAFile, CAPath: c.CAPath, CertFile: c.CertFile, KeyFile: c.KeyFile, ServerName: c.ServerName, SkipVerify: !c.VerifySSL,
	}
	if !strings.Contains(c.Address, "://") {
		if endpoint.Address = "http://" + c.Address; c.SSL {
			endpoint.Address = "https://" + c.Address
		}
	}
	if c.TokenFile != "" {
		token, err := textfile.Read(c.TokenFile)
		if err != nil {
			return fmt.Errorf("CONSUL_HTTP_TOKEN_FILE: %w", err)
		}
		endpoint.Token = strings.TrimSpace(string(token))
	}
	a.consul.agent, err = consul.New(endpoint, c.Timeout, a.logger.Named("consul"))
	return err
}

// joinConsul advertises the agent and looks for servers, in the background.
func (a *agent) joinConsul() {
	c := a.config.Consul
	ctx, cancel := context.WithCancel(a.ctx)
	var loops sync.WaitGroup
	a.onClose(func() {
		cancel()
		loops.Wait()
	})
	if c.AutoAdvertise {
		loops.Go(func() { a.advertise(ctx) })
	}
	if a.server != nil && c.Server.AutoJoin && !a.config.Dev {
		replica := a.server.Replica()
		go func() {
			if awaitEnrolment(ctx, a.server.Takeover()) {
				a.discover(ctx, consul.TagSerf, func() bool { return replica.LeaderAddress() != "" }, func(found []string) error {
					_, err := replica.Join(found)
					return err
				})
			}
		}()
	}
	if a.uplink != nil && c.Client.AutoJoin {
		connected := func() bool {
			_, err := a.uplink.Server(ctx)
			return err == nil
		}
		go a.discover(ctx, consul.TagRPC, connected, func(found []string) error {
			a.uplink.SetServers(slices.Concat(found, a.uplink.Servers()))
			return nil
		})
	}
}

// discover asks Consul for servers whenever connected is false.
func (a *agent) discover(ctx context.Context, tag string, connected func() bool, join func([]string) error) {
	logger := a.logger.Named("consul")
	for pause := firstDiscovery; retry.Sleep(ctx, pause); pause = min(pause+pause/2, slowestDiscovery) {
		if connected() {
			continue
		}
		found, err := a.consul.agent.FindServers(ctx, a.config.Consul.Server.ServiceName, tag, a.config.Region)
		if len(found) > 0 {
			err = join(found)
		}
		logger.Debug("looked for servers in Consul", "found", found, "error", err)
	}
}

func (a *agent) advertise(ctx context.Context) {
	registrar := consul.NewRegistrar(a.consul.agent, consul.IDPrefix("agent", a.config.NodeName+" "+a.config.Advertise.HTTP))
	for _, port := range a.advertisedPorts() {
		service := consul.Service{Registration: port.registration(a.config, registrar.Prefix())}
		go func() {
			// Upstream's agents would take it for one of their servers, while those still serve them.
			if port.roleName == "client" || awaitEnrolment(ctx, a.server.Takeover()) {
				a.consul.agent.Succeed(ctx, service.Registration, upstream.IsAgentService)
				registrar.Put(ctx, service)
			}
		}()
	}
	registrar.Run(ctx)
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), consulLeaveTimeout)
	defer cancel()
	if err := registrar.Leave(leaving); err != nil {
		a.logger.Named("consul").Warn("cannot deregister this agent", "error", err)
	}
}

// advertisedPort is one service of the agent itself.
type advertisedPort struct {
	roleName, tag, checkName string
	role                     providers.ConsulRole
	advertise                string
	bind                     netip.AddrPort
}

func (a *agent) advertisedPorts() (ports []advertisedPort) {
	c, server, client := a.config, a.config.Consul.Server, a.config.Consul.Client
	if a.server != nil {
		ports = append(ports,
			advertisedPort{"server", consul.TagHTTP, server.HTTPCheckName, server, c.Advertise.HTTP, c.Bind.HTTP[0]},
			advertisedPort{"server", consul.TagRPC, server.RPCCheckName, server, c.Advertise.RPC, c.Bind.RPC},
			advertisedPort{"server", consul.TagSerf, server.SerfCheckName, server, c.Advertise.Serf, c.Bind.Serf})
	}
	if c.Client.Enabled {
		ports = append(ports, advertisedPort{"client", consul.TagHTTP, client.HTTPCheckName, client, c.Advertise.HTTP, c.Bind.HTTP[0]})
	}
	return ports
}

func (p advertisedPort) registration(c *config.Config, prefix string) *consulapi.AgentServiceRegistration {
	id, target := prefix+p.roleName+"-"+p.tag, p.bind.String()
	if c.Consul.ChecksUseAdvertise {
		target = p.advertise
	} else if p.bind.Addr().IsUnspecified() {
		target = net.JoinHostPort("127.0.0.1", strconv.Itoa(int(p.bind.Port())))
	}
	check := &consulapi.AgentServiceCheck{
		CheckID: id, Name: p.checkName, Interval: "10s", Timeout: "5s",
		FailuresBeforeCritical: p.role.FailuresBeforeCritical, FailuresBeforeWarning: p.role.FailuresBeforeWarning,
	}
	switch {
	case p.tag != consul.TagHTTP, c.TLS.HTTP && c.TLS.VerifyHTTPSClient:
		// The port does not speak HTTP, or it needs a client certificate, which Consul lacks.
		check.TCP = target
	case c.TLS.HTTP:
		// Consul does not know the agent's CA. Skipping that is safe, since the check sends no secret.
		check.HTTP, check.TLSSkipVerify = "https://"+target+"/v1/agent/health?type="+p.roleName, true
	default:
		check.HTTP = "http://" + target + "/v1/agent/health?type=" + p.roleName
	}
	// The configuration has checked the address.
	host, port, _ := net.SplitHostPort(p.advertise)
	service := &consulapi.AgentServiceRegistration{
		ID: id, Name: p.role.ServiceName, Tags: append([]string{p.tag}, c.Consul.Tags...), Address: host, Checks: consulapi.AgentServiceChecks{check},
	}
	service.Port, _ = strconv.Atoi(port)
	consul.LabelAgent(service, c.Region)
	return service
}
