// Package registryauth finds the credentials for pulling an image.
package registryauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"

	"github.com/drover/drover/client/driver/container/internal/smallfile"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/jobspec/driverconfig"
)

const (
	helperTimeout = time.Minute
	// Docker Hub goes by this name in the files and helpers of Docker's CLI.
	hubAddress = "https://index.docker.io/v1/"
)

// Header returns the X-Registry-Auth header for a pull, or "": from the task's auth block,
// else from the plugin's file, else from its helper.
func Header(ctx context.Context, c *driverconfig.Container, settings *plugin.Config) (string, error) {
	named, err := reference.ParseNormalizedNamed(c.Image)
	if err != nil {
		return "", err
	}
	auth := registry.AuthConfig{Username: c.Auth.Username, Password: c.Auth.Password}
	none := func() bool { return auth == registry.AuthConfig{} }
	if none() && settings.AuthFile != "" {
		if auth, err = fromAuthFile(ctx, settings.AuthFile, named); err != nil {
			return "", fmt.Errorf("the auth config file %s: %w", settings.AuthFile, err)
		}
	}
	if none() && settings.AuthHelper != "" {
		if auth, err = fromHelper(ctx, settings.AuthHelper, reference.Domain(named)); err != nil {
			return "", err
		}
	}
	if none() {
		return "", nil
	}
	auth.ServerAddress = c.Auth.ServerAddress
	return authconfig.Encode(auth)
}

func fromAuthFile(ctx context.Context, path string, image reference.Named) (auth registry.AuthConfig, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return auth, err
	}
	defer file.Close()
	text, err := smallfile.Read(file)
	if err != nil {
		return auth, err
	}
	var config struct {
		Auths       map[string]registry.AuthConfig
		CredHelpers map[string]string
		CredsStore  string
	}
	if err := json.Unmarshal(text, &config); err != nil {
		// The cause itself may quote a secret.
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return auth, fmt.Errorf("it is not JSON: see line %d", 1+bytes.Count(text[:syntax.Offset], []byte("\n")))
		}
		return auth, errors.New("it does not have the form of Docker's config.json")
	}
	if helper := bestEntry(config.CredHelpers, image); helper != "" {
		return fromHelper(ctx, helper, reference.Domain(image))
	}
	auth = bestEntry(config.Auths, image)
	if auth.ServerAddress = ""; auth.Auth != "" {
		pair, err := base64.StdEncoding.DecodeString(auth.Auth)
		name, password, ok := strings.Cut(string(pair), ":")
		if err != nil || !ok {
			return auth, fmt.Errorf("the entry for %s is not USER:PASSWORD in base64", reference.Domain(image))
		}
		auth.Username, auth.Password, auth.Auth = name, password, ""
	}
	if auth == (registry.AuthConfig{}) && config.CredsStore != "" {
		return fromHelper(ctx, config.CredsStore, reference.Domain(image))
	}
	return auth, nil
}

// bestEntry finds the entry for an image's registry, or for the longest part of its path.
func bestEntry[T any](entries map[string]T, image reference.Named) (best T) {
	longest := 0
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		scope := key
		if _, address, isURL := strings.Cut(key, "://"); isURL {
			scope, _, _ = strings.Cut(address, "/")
		}
		if scope = strings.TrimSuffix(scope, "/"); scope == "index.docker.io" || scope == "registry-1.docker.io" {
			scope = "docker.io"
		}
		if strings.HasPrefix(image.Name()+"/", scope+"/") && len(scope) > longest {
			best, longest = entries[key], len(scope)
		}
	}
	return best
}

// fromHelper keeps what a helper prints out of its errors.
func fromHelper(ctx context.Context, helper, server string) (auth registry.AuthConfig, err error) {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	if server == "docker.io" {
		server = hubAddress
	}
	program := "docker-credential-" + helper
	cmd := exec.CommandContext(ctx, program, "get")
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(server), time.Second
	output, err := cmd.Output()
	if err != nil && bytes.Contains(output, []byte("credentials not found")) {
		return auth, nil
	} else if err != nil {
		return auth, fmt.Errorf("%s has failed for %s: %w", program, server, cmp.Or(ctx.Err(), err))
	}
	var answer struct{ Username, Secret string }
	if json.Unmarshal(output, &answer) != nil {
		return auth, fmt.Errorf("%s has not answered in JSON", program)
	}
	if answer.Username == "<token>" {
		return registry.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return registry.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}
