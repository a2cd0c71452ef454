// Package java is the java driver: the exec driver, with the host's java as the command.
package java

import (
	"context"
	"fmt"
	"maps"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/exec"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/jobspec/driverconfig"
)

// Driver is the exec driver with another config and fingerprint.
type Driver struct {
	*exec.Driver
	versions versions
}

// New returns the driver. The caller closes k.
func New(k *keeper.Client, config exec.Config) (*Driver, error) {
	base, err := exec.NewVariant(k, config, driverconfig.JavaName, decode)
	if err != nil {
		return nil, err
	}
	return &Driver{Driver: base}, nil
}

// findJava resolves links, which may lead through places that the task does not see.
func findJava() (string, error) {
	path, err := osexec.LookPath("java")
	if err != nil {
		return "", fmt.Errorf("failed to find java binary: %w", err)
	}
	return filepath.EvalSymlinks(path)
}

func decode(raw map[string]any, env map[string]string) (driverconfig.Exec, error) {
	config, err := driverconfig.DecodeJava(raw)
	if err != nil {
		return driverconfig.Exec{}, err
	}
	args := slices.Clone(config.JVMOptions)
	if config.JarPath != "" {
		args = append(args, "-jar", config.JarPath)
	}
	if config.Class != "" {
		args = append(args, config.Class)
	}
	if config.ClassPath != "" {
		env["CLASSPATH"] = strings.TrimSuffix(config.ClassPath+":"+env["CLASSPATH"], ":")
	}
	command, err := findJava()
	return driverconfig.Exec{Command: command, Args: append(args, config.Args...), ExecIsolation: config.ExecIsolation}, err
}

func (j *Driver) Fingerprint(ctx context.Context) driver.Fingerprint {
	found := j.Driver.Fingerprint(ctx)
	if !found.Detected {
		return found
	}
	path, err := findJava()
	if err != nil {
		return driver.Fingerprint{Description: "java is not on the agent's PATH"}
	}
	attributes, err := j.versions.of(ctx, path)
	if err != nil {
		return driver.Fingerprint{Detected: true, Description: err.Error()}
	}
	maps.Copy(found.Attributes, attributes)
	return found
}
