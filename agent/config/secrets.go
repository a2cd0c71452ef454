package config

import (
	"os"
	"path/filepath"
	"slices"
)

// packagedConfigDir also holds the service's environment file, whichever paths the agent was given.
const packagedConfigDir = "/etc/nomad.d"

// SecretPaths lists the agent's configuration, keys, tokens and state, as absolute paths.
func (c *Config) SecretPaths(stateDir string) (paths []string) {
	named := slices.Concat(c.Files, c.Folders, []string{
		packagedConfigDir, c.DataDir, c.Server.DataDir, stateDir,
		c.TLS.KeyFile, c.Consul.KeyFile, c.Consul.TokenFile, c.Vault.KeyFile,
		c.Containers.Docker.TLSKey, c.Containers.Docker.AuthFile, c.Containers.Podman.AuthFile,
		// The agent's environment may name these although its configuration overrides them.
		os.Getenv("CONSUL_HTTP_TOKEN_FILE"), os.Getenv("CONSUL_CLIENT_KEY"), os.Getenv("VAULT_CLIENT_KEY"), os.Getenv("NOMAD_CLIENT_KEY"),
		os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"), os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), os.Getenv("CREDENTIALS_DIRECTORY"),
	})
	if dir := os.Getenv("DOCKER_CERT_PATH"); dir != "" {
		named = append(named, filepath.Join(dir, "key.pem"))
	}
	for _, path := range named {
		// Tasks need the rest of these two, so only the agent's files in them are hidden.
		if absolute, err := filepath.Abs(path); err == nil && path != "" && absolute != "/" && absolute != "/etc" {
			paths = append(paths, absolute)
			// The agent goes on using this file after a link has been turned to another.
			if target, err := filepath.EvalSymlinks(absolute); err == nil && target != absolute && target != "/" && target != "/etc" {
				paths = append(paths, target)
			}
		}
	}
	return paths
}
