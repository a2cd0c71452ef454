//go:build !linux

package fingerprint

import "errors"

var errNotLinux = errors.New("the client runs only on Linux")

func readHost(string) (*host, error) { return nil, errNotLinux }

// HostCores lists the cores that the agent may use.
func HostCores() ([]uint16, error) { return nil, errNotLinux }

func defaultRouteDevice() string { return "" }

// MeasureDisk looks at the file system that holds dir.
func MeasureDisk(string) (Disk, error) { return Disk{}, errNotLinux }

// HostUUID returns the machine's own ID, or nothing.
func HostUUID() string { return "" }
