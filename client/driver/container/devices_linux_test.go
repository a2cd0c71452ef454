package container

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/regression/harness"
)

// localMajor is set aside for experiments, so no driver has it.
const localMajor = 60

func makeDevice(t *testing.T, path string, kind, major, minor uint32) string {
	must.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.NoError(t, unix.Mknod(path, kind|0o666, int(unix.Mkdev(major, minor))))
	return path
}

func TestDevicesAreJudgedByWhatTheyAre(t *testing.T) {
	harness.RequireRoot(t)
	task, dir := drivertest.NewTask(t), t.TempDir()
	disk := makeDevice(t, dir+"/mixed/deep/disk", unix.S_IFBLK, localMajor, 0)
	makeDevice(t, dir+"/mixed/tun", unix.S_IFCHR, 10, 200)
	must.NoError(t, os.Mkdir(dir+"/links", 0o755))
	must.NoError(t, os.Symlink(disk, dir+"/links/disk"))
	must.NoError(t, os.Symlink(dir+"/mixed", dir+"/to-mixed"))
	describe := func(path string, edit func(*plugin.Config)) (*spec, error) {
		return describeOn(t, "podman", hostFacts{}, task, keys{"devices": []string{path + ":/dev/given"}}, edit)
	}
	for _, path := range []string{
		disk, dir + "/links/disk", dir + "/links", dir + "/mixed", dir + "/to-mixed",
		makeDevice(t, dir+"/memory", unix.S_IFCHR, 1, 1), makeDevice(t, dir+"/ports", unix.S_IFCHR, 1, 4), makeDevice(t, dir+"/scsi", unix.S_IFCHR, 21, 0),
	} {
		_, err := describe(path, nil)
		test.ErrorIs(t, err, driver.ErrInvalidTask, test.Sprint(path))
		test.ErrorContains(t, err, "allowed_devices")
	}
	_, err := describe(dir+"/links/disk", func(p *plugin.Config) { p.AllowedDevices = []string{disk} })
	must.NoError(t, err)
	_, err = describe(dir+"/made-later", nil)
	must.ErrorIs(t, err, os.ErrNotExist)

	for name, number := range map[string][2]uint32{"serial": {188, 0}, "dri/card0": {226, 0}, "tun": {10, 200}, "fuse": {10, 229}} {
		makeDevice(t, dir+"/ordinary/"+name, unix.S_IFCHR, number[0], number[1])
	}
	s, err := describe(dir+"/ordinary", nil)
	must.NoError(t, err)
	must.Len(t, 4, s.host.Devices)
	must.Eq(t, "/dev/given/dri/card0", s.host.Devices[0].PathInContainer)
}

// swappedDevice turns a device into a disk after it was judged, and before the engine has looked at it.
func swappedDevice(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, func(p *plugin.Config) { p.AllowPrivileged = false })
	device := makeDevice(t, filepath.Join(r.task.SharedDir, "zero"), unix.S_IFCHR, 1, 5)
	config := keys{"devices": []string{device + ":/dev/given"}}
	if engine.Driver == "docker" {
		config = keys{"devices": keys{"host_path": device, "container_path": "/dev/given"}}
	}
	const script = "stat -c '%F %t %T' /dev/given"
	_, err := r.prepare(script, config)
	must.NoError(t, err)
	must.NoError(t, os.Rename(device, device+".old"))
	makeDevice(t, device, unix.S_IFBLK, localMajor, 0)
	output, _ := r.run(script, config)
	must.Eq(t, "character special file 1 5\n", output)
}

func TestJobsOfUpstreamsDriversRun(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		t.Run("swapped device", func(t *testing.T) { swappedDevice(t, engine) })
		if engine.Driver == "podman" {
			t.Run("podman's forms", func(t *testing.T) { podmanForms(t, engine) })
		}
	})
}
