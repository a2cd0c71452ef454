// Package vault gets each task with a vault block a token, by logging in with its
// workload identity. It keeps the token alive, and revokes it at the end.
package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	vaultapi "github.com/hashicorp/vault/api"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/nomad/model"
)

const (
	name = "its Vault tokens"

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

// server is the node's way to Vault.
type server struct {
	Config
	node    *provide.Node
	connect func() (*vaultapi.Client, error)
}

// Provider returns the provider of Vault tokens.
func Provider(node *provide.Node, config Config) *provide.Provider {
	s := &server{Config: config, node: node}
	s.connect = sync.OnceValues(s.newClient)
	provider := &provide.Provider{Name: name, For: s.provision}
	if config.Enabled && config.Fingerprint {
		provider.Run = s.keepFingerprint
	}
	return provider
}

func (s *server) newClient() (*vaultapi.Client, error) {
	if !s.Enabled {
		return nil, errors.New("this node's vault block is not enabled")
	}
	e := s.Endpoint
	config := &vaultapi.Config{
		Address: e.Address, Timeout: callTimeout,
		HttpClient: &http.Client{
			Transport: http.DefaultTransport.(*http.Transport).Clone(),
			// The library follows a standby's redirect itself.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	config.HttpClient.Transport.(*http.Transport).TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	err := config.ConfigureTLS(&vaultapi.TLSConfig{
		CACert: e.CAFile, CAPath: e.CAPath, ClientCert: e.CertFile, ClientKey: e.KeyFile, TLSServerName: e.ServerName, Insecure: e.SkipVerify,
	})
	if err != nil {
		return nil, fmt.Errorf("the node's vault block: %w", err)
	}
	return vaultapi.NewClient(config)
}

// as returns a client with exactly this token and namespace, whatever the agent's environment holds.
func (s *server) as(token, namespace string) (*vaultapi.Client, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	client = client.WithNamespace(cmp.Or(namespace, s.Endpoint.Namespace))
	client.SetToken(token)
	return client, nil
}

// keepFingerprint leaves the attributes in place during an outage, so that none moves a job.
func (s *server) keepFingerprint(ctx context.Context) {
	for pause, failure := firstFingerprint, ""; ; {
		attributes, err := s.fingerprint(ctx)
		switch {
		case err == nil:
			s.node.SetFacts(name, func(facts *model.NodeFacts) { maps.Copy(facts.Attributes, attributes) })
			pause, failure = fingerprintEvery, ""
		case ctx.Err() == nil && brief(err) != failure:
			failure = brief(err)
			s.node.Logger.Warn("Vault does not answer", "address", s.Endpoint.Address, "error", failure)
		}
		if !sleep(ctx, pause) {
			return
		}
		pause = min(2*pause, fingerprintEvery)
	}
}

func (s *server) fingerprint(ctx context.Context) (map[string]string, error) {
	client, err := s.as("", "")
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

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
