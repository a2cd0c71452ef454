package manual

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

var (
	savedFile = regexp.MustCompile("(?s)Save this as `([^`]+)`:\n\n```hcl\n(.*?)```\n")
	commands  = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```\n)?")
)

// offline is added to each agent's configuration. Unlike the harness's own, it leaves addresses and ports to the page.
const offline = `disable_update_check = true
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  cpu_total_compute = 100000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "exec"
  }
}`

// standIns play the second terminal and the other machines. A machine is a network namespace, a host name, and
// a directory that takes the place of its /etc/nomad.d and /opt/nomad.
const standIns = `
sudo() { "$@" -config "$HOME/offline.hcl" > "$HOME/dev.log" 2>&1 & }

scp() {
	[[ ${!#} =~ ^root@10\.0\.0\.([0-9]+):/etc/nomad\.d/$ ]]
	local machine=$HOME/${BASH_REMATCH[1]}
	cp "${@:1:$#-1}" "$machine/etc/"
	sed -i "s#/etc/nomad.d#$machine/etc#; s#/opt/nomad#$machine#" "$machine"/etc/*.hcl
}

ssh() {
	[[ $* =~ ^root@10\.0\.0\.([0-9]+)\ systemctl\ enable\ --now\ nomad$ ]]
	local n=${BASH_REMATCH[1]}
	env -i PATH="$PATH" nsenter --net="/run/netns/$NETWORK-$n" unshare --uts \
		sh -c 'umask 022; busybox hostname "$0"; exec "$@"' "machine$n" \
		nomad agent -config "$HOME/offline.hcl" -config "$HOME/$n/etc" > "$HOME/$n.log" 2>&1 &
}
`

// block is an sh block of the page, with the text block that shows its output, if one follows at once.
type block struct{ script, output string }

// reader types a part of the tutorial into a shell. It has a network of its own, so the page's addresses and ports are free.
type reader struct {
	t       *testing.T
	c       *harness.Cluster // for its directory and its clean-up; the page starts the agents
	network string
	left    []block
}

// newReader saves all the files of the page, and is to run every block of the part.
func newReader(t *testing.T, page, part string) *reader {
	t.Helper()
	harness.RequireRoot(t)
	for _, program := range []string{"bash", "busybox", "curl", "ip", "nsenter", "unshare"} {
		harness.RequireProgram(t, program)
	}
	c := harness.New(t, harness.Layout{Dev: true})
	r := &reader{t: t, c: c, network: "reader" + filepath.Base(c.Dir)}
	for _, m := range savedFile.FindAllStringSubmatch(page, -1) {
		c.File("work/"+m[1], m[2])
	}
	for _, m := range commands.FindAllStringSubmatch(part, -1) {
		r.left = append(r.left, block{m[1], m[2]})
	}
	c.File("offline.hcl", offline)
	c.File("session", standIns)
	must.NoError(t, os.Mkdir(filepath.Join(c.Dir, "bin"), 0o755))
	must.NoError(t, os.Symlink(c.Binary, filepath.Join(c.Dir, "bin/nomad")))
	r.addNamespace(r.network)
	t.Cleanup(r.finish)
	return r
}

func (r *reader) finish() {
	if !r.t.Failed() {
		must.SliceEmpty(r.t, r.left, must.Sprint("the page has blocks that the test does not run"))
		return
	}
	logs, _ := filepath.Glob(filepath.Join(r.c.Dir, "*.log"))
	for _, path := range logs {
		log, _ := os.ReadFile(path)
		r.t.Logf("%s:\n%s", filepath.Base(path), log)
	}
}

func (r *reader) addNamespace(name string) {
	r.t.Helper()
	out, err := exec.Command("ip", "netns", "add", name).CombinedOutput()
	must.NoError(r.t, err, must.Sprint(string(out)))
	r.t.Cleanup(func() { _ = exec.Command("ip", "netns", "delete", name).Run() })
	r.ask("ip -n " + name + " link set lo up")
}

// addMachines gives the reader 10.0.0.1, and a machine with a newly installed package at each 10.0.0.N. No route leads further.
func (r *reader) addMachines(numbers ...string) {
	r.t.Helper()
	r.ask("ip link add lan address 02:00:00:00:00:02 up type bridge; ip address add 10.0.0.1/24 dev lan")
	for _, n := range numbers {
		r.addNamespace(r.network + "-" + n)
		r.ask("n=" + n + `
			ip link add to$n master lan up type veth peer name eth0 netns $NETWORK-$n
			ip -n $NETWORK-$n address add 10.0.0.$n/24 dev eth0
			ip -n $NETWORK-$n link set eth0 up
			ip -n $NETWORK-$n route add default via 10.0.0.1`)
		r.c.File(n+"/etc/nomad.hcl", readRepo(r.t, "packaging/nomad.hcl"))
	}
}

// shell stops at the first command that fails. Exported variables and functions last until the next call.
func (r *reader) shell(script string) (output string, code int) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), harness.Patience)
	defer cancel()
	const session = `. ~/session; trap '{ export -p; declare -f; } > ~/session' EXIT` + "\n"
	cmd := exec.CommandContext(ctx, "nsenter", "--net=/run/netns/"+r.network, "bash", "-ec", session+script)
	cmd.Dir, cmd.WaitDelay = filepath.Join(r.c.Dir, "work"), harness.Patience
	cmd.Env = []string{"HOME=" + r.c.Dir, "TMPDIR=" + r.c.Dir + "/", "NETWORK=" + r.network, "PATH=" + r.c.Dir + "/bin:" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		must.NoError(r.t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// next runs the page's next block, which must hold the words and end with the code.
func (r *reader) next(words string, code int) string {
	r.t.Helper()
	must.SliceNotEmpty(r.t, r.left, must.Sprint("the page has no block with ", words))
	b := r.left[0]
	r.left = r.left[1:]
	must.StrContains(r.t, b.script, words)
	output, got := r.shell(b.script)
	must.Eq(r.t, code, got, must.Sprint(b.script, output))
	must.StrHasSuffix(r.t, b.output, output)
	return output
}

// ask runs a script of the test's own.
func (r *reader) ask(script string) string {
	r.t.Helper()
	output, code := r.shell(script)
	must.Zero(r.t, code, must.Sprint(script, "\n", output))
	return output
}

// await repeats a script until it prints the text so many times.
func (r *reader) await(script string, times int, text string) {
	r.t.Helper()
	var output string
	printed := harness.Poll(harness.Patience, func() bool {
		output, _ = r.shell(script)
		return strings.Count(output, text) == times
	})
	must.True(r.t, printed, must.Sprintf("want %q %d times from %s:\n%s", text, times, script, output))
}
