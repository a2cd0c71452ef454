package exec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
)

// withSystem adds to the parts of the host that a shell needs.
func withSystem(source, target string) map[string]string {
	return map[string]string{"/bin": "/bin", "/lib": "/lib", "/lib64": "/lib64", "/usr": "/usr", source: target}
}

func mountsBelow(t *testing.T, dir string) int {
	table, err := os.ReadFile("/proc/self/mountinfo")
	must.NoError(t, err)
	return strings.Count(string(table), dir)
}

func mountTmpfs(t *testing.T, dir string, propagation uintptr) {
	must.NoError(t, os.MkdirAll(dir, 0o755))
	must.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, ""))
	t.Cleanup(func() { must.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	must.NoError(t, unix.Mount("", dir, "", propagation, ""))
}

func TestSystemIsReadOnlyAndUnseenByTheHost(t *testing.T) {
	host := t.TempDir()
	config := Config{ChrootEnv: withSystem(host, "/opt/host"), Hidden: []string{host + "/agent", host + "/agent/state"}}
	d := newDriver(t, config)
	mountTmpfs(t, host+"/sub", unix.MS_PRIVATE)
	write(t, host+"/sub/file", "shown")
	write(t, host+"/agent/state/key", "hidden")
	task := newTask(t, `cat /opt/host/sub/file; ls /opt/host/agent; test -e /etc && echo etc
		for dir in /opt/host /opt/host/sub /local /dev/shm; do touch $dir/new && echo " $dir"; done
		test -w /proc/sys/kernel/hostname && echo sysctl
		mknod /local/zero c 1 5; head -c1 /local/zero && echo device
		echo end; sleep 300`)
	task.User = "root"
	start(t, d, task)
	drivertest.AwaitOutput(t, task, "end")
	must.Eq(t, "shown /local\n /dev/shm\nend\n", drivertest.Log(t, task, "stdout.0"))
	must.Zero(t, mountsBelow(t, filepath.Dir(task.Dir)))
}

func TestOwnFilesAndMountPointsInSystemDirectories(t *testing.T) {
	host := t.TempDir()
	d := newDriver(t, Config{ChrootEnv: withSystem(host, "/etc")})
	write(t, host+"/hosts", "host ")
	task := newTask(t, "cat /etc/hosts /etc/own /etc/app/data/name /etc/resolv.conf; touch /etc/new || echo refused; head -c1 /dev/extra | wc -c")
	write(t, task.Dir+"/etc/own", "own ")
	task.Mounts = []driver.Mount{{HostPath: drivertest.OpenDir(t, t.TempDir(), "volume"), TaskPath: "../etc/app/data"}}
	task.Devices = []driver.Device{{HostPath: "/dev/zero", TaskPath: "/dev/extra", Permissions: "rw"}}
	task.DNS = &api.DNSConfig{Servers: []string{"127.0.0.2", "127.0.0.3"}, Searches: []string{"a", "b"}, Options: []string{"ndots:2"}}
	const wanted = "host own volume nameserver 127.0.0.2 nameserver 127.0.0.3 search a b options ndots:2 refused 1"
	must.Eq(t, wanted, output(t, d, task))
	task.ID.Attempt++
	must.Eq(t, wanted+" "+wanted, output(t, d, task))
	left, err := os.ReadDir(host)
	must.NoError(t, err)
	must.Len(t, 1, left)
}

func TestResolvConfCoversALink(t *testing.T) {
	host := t.TempDir()
	d := newDriver(t, Config{ChrootEnv: withSystem(host, "/etc")})
	must.NoError(t, os.Symlink("../run/absent", host+"/resolv.conf"))
	task := newTask(t, "grep nameserver /etc/resolv.conf")
	task.DNS = &api.DNSConfig{Servers: []string{"127.0.0.2"}}
	must.Eq(t, "nameserver 127.0.0.2", output(t, d, task))
}

func TestResolvConfKeepsWhatIsLeftOut(t *testing.T) {
	text, err := resolvConf("# note\nnameserver\t127.0.0.9\r\nsearch old\n", &api.DNSConfig{Searches: []string{"new"}})
	must.NoError(t, err)
	must.Eq(t, "nameserver 127.0.0.9\nsearch new\n", text)
	_, err = resolvConf("", &api.DNSConfig{Options: []string{"a\nnameserver b"}})
	must.ErrorContains(t, err, "line break")
}

func TestMountsFollowNoPlantedLinks(t *testing.T) {
	d := newDriver(t, Config{})
	for _, name := range []string{"data", "data/deep", "proc", "dev", "usr", "alloc", "etc"} {
		outside := t.TempDir()
		task := newTask(t, "true")
		task.Mounts = []driver.Mount{{HostPath: t.TempDir(), TaskPath: "/data/deep"}}
		task.DNS = &api.DNSConfig{Servers: []string{"127.0.0.2"}}
		link := filepath.Join(task.Dir, name)
		must.NoError(t, os.MkdirAll(filepath.Dir(link), 0o755))
		must.NoError(t, os.Symlink(outside, link))
		must.ErrorContains(t, refusal(t, d, task), "/"+name+" is a symbolic link")
		left, err := os.ReadDir(outside)
		must.NoError(t, err)
		must.SliceEmpty(t, left)
	}
}

func TestPropagation(t *testing.T) {
	d := newDriver(t, Config{AllowCaps: []string{"all"}})
	for mode, wanted := range map[driver.Propagation]struct{ in, out bool }{
		"": {}, driver.HostToTask: {in: true}, driver.Bidirectional: {in: true, out: true},
	} {
		host := t.TempDir()
		mountTmpfs(t, host, unix.MS_SHARED)
		task := newTask(t, `mkdir /v/out && mount -t tmpfs x /v/out && touch /v/out/file && echo mounted &&
			until test -e /v/go; do sleep 0.01; done; ls /v/in`, "cap_add", []any{"sys_admin"})
		task.User = "root"
		task.Mounts = []driver.Mount{{HostPath: host, TaskPath: "/v", Propagation: mode}}
		start(t, d, task)
		drivertest.AwaitOutput(t, task, "mounted")
		mountTmpfs(t, host+"/in", unix.MS_SHARED)
		write(t, host+"/in/file", "")
		write(t, host+"/go", "")
		must.True(t, wait(t, d, task).Succeeded())

		_, err := os.Stat(host + "/out/file")
		must.Eq(t, wanted.out, err == nil, must.Sprint(mode))
		must.Eq(t, wanted.in, strings.Contains(drivertest.Log(t, task, "stdout.0"), "file"), must.Sprint(mode))
	}

	host := t.TempDir()
	mountTmpfs(t, host, unix.MS_PRIVATE)
	task := newTask(t, "true")
	task.Mounts = []driver.Mount{{HostPath: host, TaskPath: "/v", Propagation: driver.Bidirectional}}
	must.ErrorContains(t, refusal(t, d, task), fmt.Sprint(host, " is not on a shared mount"))
}
