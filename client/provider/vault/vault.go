// Package vault gets each task with a vault block a token, by logging in with its
// workload identity. It keeps the token alive while the task needs it, and then lets it expire.
package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	vaultapi "github.com/hashicorp/vault/api"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const table store.Table = "vault"

// ID is the provider's ID.
const ID = "vault"

const (
	attributesKey = "attributes"

	callTimeout = 10 * time.Second
	// A node is no use to jobs until Vault has answered once, so it asks more often until then.
	firstFingerprint = time.Second
	fingerprintEvery = 30 * time.Second
)

// Config is the agent's vault block.
type Config struct {
	Enabled bool
	// Fingerprint is off if the operator has denied that probe.
	Fingerprint bool
	// Endpoint has no token.
	Endpoint provide.Endpoint
	// AuthPath is where the JWT auth method is mounted, and Role its role for tasks that name none.
	AuthPath, Role string
}

// server is the node's client for Vault.
type server struct {
	Config
	node *provide.Node
	// attributes is used only by the fingerprint loop.
	attributes map[string]string
}

// Provider returns the provider of Vault tokens.
func Provider(node *provide.Node, config Config) (*provide.Provider, error) {
	s := &server{Config: config, node: node}
	provider := &provide.Provider{ID: ID, Title: "its Vault tokens", For: s.provision, Adopt: adopt}
	if config.Enabled && config.Fingerprint {
		provider.Run = s.keepFingerprint
		if err := s.restoreAttributes(); err != nil {
			return nil, fmt.Errorf("reading Vault's saved attributes: %w", err)
		}
	}
	return provider, nil
}

// connect reads the TLS files each time, since they may appear late or be replaced. Calls are rare.
func (s *server) connect() (*vaultapi.Client, error) {
	if !s.Enabled {
		return nil, errors.New("this node's vault block is not enabled")
	}
	e := s.Endpoint
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.DisableKeepAlives = &tls.Config{MinVersion: tls.VersionTLS12}, true
	config := &vaultapi.Config{
		Address: e.Address, Timeout: callTimeout,
		HttpClient: &http.Client{
			Transport: transport,
			// The library follows a standby's redirect itself.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	err := config.ConfigureTLS(&vaultapi.TLSConfig{
		CACert: e.CAFile, CAPath: e.CAPath, ClientCert: e.CertFile, ClientKey: e.KeyFile, TLSServerName: e.ServerName, Insecure: e.SkipVerify,
	})
	if err != nil {
		return nil, fmt.Errorf("the node's vault block: %w", err)
	}
	return vaultapi.NewClient(config)
}

// clientFor returns a client with exactly this token and namespace, whatever the agent's environment holds.
func (s *server) clientFor(token, namespace string) (*vaultapi.Client, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	client = client.WithNamespace(cmp.Or(namespace, s.Endpoint.Namespace))
	client.SetToken(token)
	return client, nil
}

// restoreAttributes publishes the attributes that the last run found. Otherwise
// the node would lose its system jobs until Vault answers.
func (s *server) restoreAttributes() error {
	records, err := s.node.Store.Read(table)
	if err != nil || records[attributesKey] == nil {
		return err
	}
	defer s.publishAttributes()
	return json.Unmarshal(records[attributesKey], &s.attributes)
}

func (s *server) publishAttributes() {
	shown := s.attributes
	s.node.SetFacts(ID, func(facts *model.NodeFacts) { maps.Copy(facts.Attributes, shown) })
}

func (s *server) setAttributes(found map[string]string) {
	if maps.Equal(found, s.attributes) {
		return
	}
	s.attributes = found
	saved, _ := json.Marshal(found) // texts always encode
	if err := s.node.Store.Write(store.Change{Table: table, Key: attributesKey, Value: saved}); err != nil {
		s.node.Logger.Error("cannot save Vault's attributes", "error", err)
	}
	s.publishAttributes()
}

// keepFingerprint keeps the attributes during an outage, so that no job is moved because of one.
func (s *server) keepFingerprint(ctx context.Context) {
	untilAnswered := retry.Backoff{First: firstFingerprint, Max: fingerprintEvery}
	answered, failure := false, ""
	for attempt := 0; ; attempt++ {
		attributes, err := s.fingerprint(ctx)
		switch {
		case err == nil:
			s.setAttributes(attributes)
			answered, failure = true, ""
		case ctx.Err() == nil && oneLine(err) != failure:
			failure = oneLine(err)
			s.node.Logger.Warn("Vault does not answer", "address", s.Endpoint.Address, "error", failure)
		}
		pause := fingerprintEvery
		if !answered {
			pause = untilAnswered.Delay(attempt)
		}
		if !retry.Sleep(ctx, pause) {
			return
		}
	}
}

func (s *server) fingerprint(ctx context.Context) (map[string]string, error) {
	client, err := s.clientFor("", "")
	if err != nil {
		return nil, err
	}
	status, err := client.WithNamespace("").Sys().SealStatusWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return map[string]string{
		"vault.accessible": "true", "vault.version": status.Version,
		"vault.cluster_id": status.ClusterID, "vault.cluster_name": status.ClusterName,
	}, nil
}
