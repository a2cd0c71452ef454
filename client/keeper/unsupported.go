//go:build !linux

package keeper

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/keeper/jail"
)

var errUnsupported = fmt.Errorf("tasks can run only on Linux, not on %s", runtime.GOOS)

// Main reports that there is no keeper for this system.
func Main([]string, handover.AskExit) int {
	fmt.Fprintln(os.Stderr, errUnsupported)
	return 1
}

func prepareDir(string) (string, error) { return "", errUnsupported }

func connect(context.Context, string, hclog.Logger) (*link, error) { return nil, errUnsupported }

func holdOutput(string) (release func()) { return func() {} }

func recordZombies(string) {}

func binaryID() string { return "" }

// Exec fails, as no task runs on this system.
func (*Client) Exec(context.Context, driver.TaskID, *driver.Command) (int, error) {
	return 0, errUnsupported
}

// Usage fails, as no task runs on this system.
func (*Client) Usage(context.Context, driver.TaskID) (driver.Usage, error) {
	return driver.Usage{}, errUnsupported
}

// Hide does nothing, as no task runs on this system.
func (*Client) Hide(*jail.Jail) error { return nil }

// HideFrom does nothing either.
func (*Client) HideFrom(driver.TaskID, *jail.Jail) {}

func killByRecord(string, driver.TaskID) {}
