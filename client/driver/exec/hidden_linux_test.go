package exec

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
)

func openDir(t *testing.T) string {
	dir := t.TempDir()
	must.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func replace(t *testing.T, path, text string) {
	write(t, path+".next", text)
	must.NoError(t, os.Rename(path+".next", path))
}

// stackOverlays puts dir on a file system of which the kernel makes no further overlay.
func stackOverlays(t *testing.T, dir string) {
	top := t.TempDir()
	mountTmpfs(t, top, unix.MS_PRIVATE)
	for _, name := range []string{"0", "empty", "1", "upper", "work"} {
		must.NoError(t, os.Mkdir(top+"/"+name, 0o755))
	}
	for _, mount := range [][2]string{{top + "/1", "lowerdir=%[1]s/0:%[1]s/empty"}, {dir, "lowerdir=%[1]s/1,upperdir=%[1]s/upper,workdir=%[1]s/work"}} {
		must.NoError(t, unix.Mount("overlay", mount[0], "overlay", 0, fmt.Sprintf(mount[1], top)))
		t.Cleanup(func() { must.NoError(t, unix.Unmount(mount[0], unix.MNT_DETACH)) })
	}
}

func TestHiddenFilesStayHidden(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T, string){"overlay": func(*testing.T, string) {}, "no overlay": stackOverlays} {
		t.Run(name, func(t *testing.T) {
			host := openDir(t)
			system := withSystem(host, "/host")
			system[host+"/key"], system[host+"/conf/sub"] = "/key", "/sub"
			d := newDriver(t, Config{
				ChrootEnv: system, AllowCaps: []string{"all"},
				Hidden: []string{host + "/key", host + "/conf", host + "/link", host + "/mounted/key", host + "/later/key"},
			})
			prepare(t, host)
			mountTmpfs(t, host+"/mounted", unix.MS_PRIVATE)
			for _, name := range []string{"key", "key.bak", "conf/sub/file", "deep/target", "mounted/key"} {
				write(t, host+"/"+name, "secret\n")
			}
			write(t, host+"/deep/plain", "plain\n")
			write(t, host+"/mounted/plain", "plain\n")
			must.NoError(t, os.Symlink("deep/target", host+"/link"))

			task := newTask(t, "", "cap_add", []any{"all"})
			task.User = "root"
			const script = "umount /host/key /host/conf; find /host /key /sub -type f -exec cat {} +"
			must.Eq(t, "plain plain", inTaskAndBeside(t, d, task, script))
			for _, name := range []string{"key", "link", "deep/target", "mounted/key", "conf/new", "later/key"} {
				replace(t, host+"/"+name, "secret\n")
			}
			must.Eq(t, "plain plain", beside(t, d, task, script+"; cat /host/key /host/link /host/later/key"))
		})
	}
}

func TestHostsPasswordsAreNotShown(t *testing.T) {
	d := newDriver(t, Config{})
	task := newTask(t, "ls /etc/passwd /etc/*shadow* /etc/security/opasswd /etc/ssh/*_key /etc/ssl/private; true")
	task.User = "root"
	must.Eq(t, "/etc/passwd", output(t, d, task))
}

func TestCopiesOfTheHostsSecretsAreMatched(t *testing.T) {
	for pattern, name := range []string{"/etc/gshadow.dpkg-old", "/etc/ssh/ssh_host_mldsa_key"} {
		matched, err := filepath.Match(hostSecretPatterns[pattern], name)
		must.NoError(t, err)
		must.True(t, matched)
	}
}

func TestRunningTaskLosesSightOfWhatIsHiddenLater(t *testing.T) {
	host := openDir(t)
	d := newDriver(t, Config{ChrootEnv: withSystem(host, "/host")})
	for _, name := range []string{"dir/file", "key", "both/file", "both/own"} {
		write(t, host+"/"+name, "secret\n")
	}
	task := newTask(t, "")
	write(t, task.Dir+"/host/both/own", "own\n")
	for _, name := range []string{"both", "both/own"} {
		must.NoError(t, os.Chtimes(host+"/"+name, time.Time{}, time.Unix(1, 0)))
	}
	const script = "cat /host/dir/file /host/key /host/both/*"
	must.Eq(t, "secret secret secret own", inTaskAndBeside(t, d, task, script))
	replace(t, host+"/key", "secret\n")
	for range 2 {
		must.NoError(t, d.Hide([]string{host + "/dir", host + "/key", host + "/both"}))
	}
	must.Eq(t, "own", beside(t, d, task, script))
	replace(t, host+"/key", "secret\n")
	must.Eq(t, "own", beside(t, d, task, script))
	must.Eq(t, "", output(t, d, newTask(t, "ls /host")))
	must.Zero(t, mountsBelow(t, host))
}

func TestVolumesShowNothingHidden(t *testing.T) {
	host := openDir(t)
	d := newDriver(t, Config{Hidden: []string{host + "/etc/key", host + "/data"}, Withheld: []string{host + "/allocs"}})
	for name, text := range map[string]string{"etc/key": "secret", "etc/plain": "plain", "data/state": "secret", "data/volume/file": "volume", "allocs/log": "log"} {
		write(t, host+"/"+name, text+"\n")
	}
	task := newTask(t, "")
	task.Mounts = []driver.Mount{{HostPath: host, TaskPath: "/ro", ReadOnly: true}, {HostPath: host, TaskPath: "/rw"}, {HostPath: host + "/data/volume", TaskPath: "/v"}}
	must.Eq(t, "plain plain volume", inTaskAndBeside(t, d, task, "find /ro /rw /v -type f -exec cat {} +"))
	replace(t, host+"/etc/key", "secret\n")
	must.Eq(t, "plain", beside(t, d, task, "cat /ro/etc/key /ro/etc/plain"))

	task = newTask(t, "cat /v/log")
	task.Mounts = []driver.Mount{{HostPath: host + "/data", TaskPath: "/v"}}
	must.ErrorContains(t, refusal(t, d, task), "no task is shown "+host+"/data")
	task.Mounts[0].HostPath = host + "/allocs"
	must.Eq(t, "log", output(t, d, task))
}

func TestOwnDirectoryDoesNotOpenAClosedOne(t *testing.T) {
	host := openDir(t)
	d := newDriver(t, Config{ChrootEnv: withSystem(host, "/host")})
	write(t, host+"/closed/file", "secret\n")
	must.NoError(t, os.Chmod(host+"/closed", 0o700))
	mountTmpfs(t, host+"/mounted", unix.MS_PRIVATE)
	write(t, host+"/mounted/a", "host\n")
	task := newTask(t, "cat /host/closed/* /host/mounted/*")
	write(t, task.Dir+"/host/closed/own", "own\n")
	write(t, task.Dir+"/host/mounted/b", "own\n")
	must.Eq(t, "own host own", output(t, d, task))
}

func hasLandlockScopes() bool {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= 6
}

func TestHostSocketsAreOutOfReach(t *testing.T) {
	for _, off := range []bool{false, true} {
		t.Run(fmt.Sprint(off), func(t *testing.T) {
			host, abstract := openDir(t), "@"+rand.Text()
			system := withSystem(host, "/host")
			system[host+"/s"] = "/direct"
			d := newDriver(t, Config{ChrootEnv: system, NoLandlock: off})
			mountTmpfs(t, host+"/sub", unix.MS_PRIVATE)
			volume := openDir(t)
			for _, address := range []string{host + "/s", host + "/sub/s", volume + "/s", abstract} {
				listener, err := net.Listen("unix", address)
				must.NoError(t, err)
				defer listener.Close()
			}
			task := withProbe(t, newTask(t, ""))
			task.User, task.Mounts = "root", append(task.Mounts, driver.Mount{HostPath: volume, TaskPath: "/v"})
			wanted := "no no no yes no"
			if off || !hasLandlockScopes() {
				wanted = "no no no yes yes"
			}
			must.Eq(t, wanted, inTaskAndBeside(t, d, task, "/probe probe /host/s /host/sub/s /direct /v/s "+abstract))
		})
	}
}

func TestHostPIDModeLeadsToNoOtherRoot(t *testing.T) {
	if !hasLandlockScopes() {
		t.Skip("needs Landlock of Linux 6.12")
	}
	d, host := newDriver(t, Config{AllowCaps: []string{"all"}}), openDir(t)
	write(t, host+"/key", "secret")
	task := newTask(t, "", "pid_mode", "host", "cap_add", []any{"all"})
	task.User = "root"
	must.Eq(t, "", inTaskAndBeside(t, d, task, fmt.Sprintf("cat /proc/%d/root%s/key", os.Getpid(), host)))
	must.StrContains(t, drivertest.Log(t, task, "stderr.0"), "Permission denied")
}
