package container

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/drover/drover/jobspec/driverconfig"
)

func (s *spec) setDevices(ctx context.Context) error {
	for _, device := range s.c.Devices {
		device.ContainerPath = cmp.Or(device.ContainerPath, device.HostPath)
		if s.plugin.AllowPrivileged {
			s.addDevice(device.HostPath, device.ContainerPath, device.Permissions)
		} else if err := s.addJudgedDevice(ctx, device); err != nil {
			return err
		}
	}
	for _, device := range s.task.Devices {
		s.addDevice(device.HostPath, path.Join("/", cmp.Or(device.TaskPath, device.HostPath)), device.Permissions)
	}
	return nil
}

func (s *spec) addDevice(host, inside, permissions string) {
	s.host.Devices = append(s.host.Devices, container.DeviceMapping{PathOnHost: host, PathInContainer: inside, CgroupPermissions: cmp.Or(permissions, "rwm")})
}

// addJudgedDevice gives the engine the very device that was judged. A task can make
// device files and links, and could swap one between the guard and the start.
func (s *spec) addJudgedDevice(ctx context.Context, device driverconfig.Device) error {
	given := filepath.Join("/", device.HostPath)
	if s.plugin.AllowsDevice(given) {
		s.addDevice(given, device.ContainerPath, device.Permissions)
		return nil
	}
	resolved, err := filepath.EvalSymlinks(given)
	if err != nil {
		return fmt.Errorf("device %s: %w (one that only the engine sees needs an entry in the plugin block's allowed_devices)", device.HostPath, err)
	}
	if strings.HasPrefix(resolved, "/dev/") && !strings.HasPrefix(resolved+"/", "/dev/shm/") { // no task writes there
		s.addDevice(resolved, device.ContainerPath, device.Permissions)
		return asInvalid(s.plugin.CheckDevice(resolved))
	}
	root, err := os.OpenRoot("/")
	if err != nil {
		return err
	}
	defer root.Close()
	before := len(s.host.Devices)
	err = filepath.WalkDir(resolved, func(node string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeDevice == 0 {
			return err
		}
		pinned, err := s.pin(ctx, root, node[1:], node)
		if err != nil {
			return err
		}
		s.addDevice(pinned, path.Join(device.ContainerPath, strings.TrimPrefix(node, resolved)), device.Permissions)
		if info, err := os.Lstat(pinned); err != nil || info.Mode()&fs.ModeDevice == 0 {
			return fmt.Errorf("%s is no longer a device", node)
		} else if s.plugin.AllowsDevice(resolved) || s.plugin.AllowsDevice(node) {
			return nil
		}
		return asInvalid(s.plugin.CheckDevice(pinned))
	})
	if err == nil && len(s.host.Devices) == before {
		return fmt.Errorf("%s is not a device, and holds none", device.HostPath)
	}
	return err
}
