package transfer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec"
)

// configured returns a check that has read a client's configuration.
func configured(t *testing.T, text string) *Check {
	path := filepath.Join(t.TempDir(), "client.hcl")
	const client = "data_dir = \"/var/lib/nomad\"\nclient {\nenabled = true\nmeta { mode = \"host\" }\n}\n"
	must.NoError(t, os.WriteFile(path, []byte(client+"advertise {\nhttp = \"192.0.2.1\"\nrpc = \"192.0.2.1\"\n}\n"+text), 0o644))
	c := new(Check)
	c.Config([]string{path})
	must.Eq(t, "", linesOf(c, Refused))
	return c
}

func linesOf(c *Check, verdict Verdict) string {
	var text strings.Builder
	for _, entry := range c.Entries {
		if entry.Verdict == verdict {
			fmt.Fprintln(&text, entry.Detail)
		}
	}
	return text.String()
}

// checkTask leaves in the check only what it says of a job with that task.
func checkTask(t *testing.T, c *Check, task string) *Check {
	text := "job \"j\" {\nmeta { disk = \"/dev/sdz\" }\ngroup \"g\" {\nvolume \"v\" {\ntype = \"host\"\nsource = \"v\"\n}\ntask \"t\" {\n" + task + "\n}\n}\n}"
	parsed, err := jobspec.Parse([]byte(text), jobspec.Options{Filename: "j.nomad"})
	must.NoError(t, err)
	c.Entries = nil
	c.JobFile("j.nomad", parsed.Job, nil, nil)
	return c
}

func inContainer(driver, config string) string {
	return fmt.Sprintf("driver = %q\nconfig {\nimage = \"i\"\n%s\n}", driver, config)
}

func TestCheckFindsWhatTheGuardsWouldStop(t *testing.T) {
	closed := configured(t, "")
	open := configured(t, "plugin \"docker\" {\nconfig {\nallow_privileged = true\nvolumes { enabled = true }\n}\n}\nplugin \"nomad-driver-podman\" {}")
	for _, c := range [][3]string{
		{"docker", `pid_mode = "host"`, "allowed_modes.pid"},
		{"docker", `ipc_mode = "${meta.mode}"`, "allowed_modes.ipc"},
		{"docker", `devices = [{ host_path = "${NOMAD_META_disk}" }]`, "allowed_devices"},
		{"docker", `security_opt = ["seccomp:unconfined"]`, "allowed_security_opts"},
		{"docker", "mount {\ntype = \"bind\"\nsource = \"${NOMAD_TASK_DIR}\"\ntarget = \"/x\"\n}", "volumes.enabled"},
		{"podman", `privileged = true`, "allow_privileged"},
		{"podman", `cap_add = ["net_admin"]`, "allow_caps"},
		{"podman", `volumes = ["/srv/${attr.kernel.name}:/x"]`, "volumes.enabled"},
		{"podman", `volumes = ["..:/x"]`, "volumes.enabled"},
	} {
		task := inContainer(c[0], c[1])
		test.StrContains(t, linesOf(checkTask(t, closed, task), Refused), c[2])
		test.Eq(t, "", linesOf(checkTask(t, open, task), Refused)+linesOf(open, Warning))
		unknown := checkTask(t, new(Check), task)
		test.Eq(t, "", linesOf(unknown, Refused))
		test.StrContains(t, linesOf(unknown, Warning), "plugin block")
	}

	checkTask(t, closed, inContainer("docker", `network_mode = "host"
		pid_mode = "container:main-${NOMAD_ALLOC_ID}"
		volumes  = ["local/a:${NOMAD_TASK_DIR}/b", "../alloc:/x"]
		devices  = [{ host_path = "/dev/ttyUSB9" }]`))
	test.Eq(t, "", linesOf(closed, Refused)+linesOf(closed, Warning))

	checkTask(t, closed, inContainer("docker", "uts_mode = \"${meta.other}\"\ndevices = [{ host_path = \"/dev/vg9/data\" }, { host_path = \"${meta.other}\" }]"))
	test.Eq(t, "", linesOf(closed, Refused))
	test.StrContains(t, linesOf(closed, Warning), "uts_mode is known only when the task starts")
	test.StrContains(t, linesOf(closed, Warning), "/dev/vg9/data is not on this machine")
}

func TestCheckTakesTheGuardsFromTheSourcesNodes(t *testing.T) {
	plain, privileged := map[string]string{"driver.docker": "1"}, map[string]string{"driver.docker": "1", "driver.docker.privileged.enabled": "true"}
	for want, nodes := range map[[2]int][]map[string]string{{1, 0}: {plain}, {0, 1}: {plain, privileged}, {0, 0}: {privileged, {}}} {
		c := new(Check)
		c.useNodes(nodes, false)
		checkTask(t, c, inContainer("docker", "pid_mode = \"host\"\nruntime = \"kata\"\ncap_add = [\"net_admin\"]"))
		test.Eq(t, want, [2]int{strings.Count(linesOf(c, Refused), "\n"), strings.Count(linesOf(c, Warning), "\n")})
	}
}

func TestCheckWarnsOfWhatAPodmanBlockWithoutVolumesWouldStop(t *testing.T) {
	c := new(Check)
	c.useNodes(nil, false)
	test.StrContains(t, linesOf(checkTask(t, c, inContainer("podman", "privileged = true")), Warning), "allow_privileged")
	test.Eq(t, "", linesOf(c, Refused))
	checkTask(t, c, inContainer("podman", "volumes = [\"/srv:/x\"]\ncap_add = [\"net_admin\"]"))
	test.Eq(t, "", linesOf(c, Refused)+linesOf(c, Warning))
}

func TestCheckNamesAnAgentThatWillRefuseHostNames(t *testing.T) {
	const loopback = "bind_addr = \"127.0.0.1\"\n"
	for text, refuses := range map[string]bool{
		loopback: true, `addresses { http = "192.0.2.1 [::1]" }`: true, `bind_addr = "{{ GetInterfaceIP \"lo\" }}"`: true,
		"": false, loopback + "acl { enabled = true }": false, loopback + `addresses { http = "192.0.2.1" }`: false,
	} {
		test.Eq(t, refuses, strings.Contains(linesOf(configured(t, text), Differs), "http_allowed_hosts"), test.Sprint(text))
	}
}
