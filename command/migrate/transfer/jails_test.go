package transfer

import (
	"strings"
	"testing"

	"github.com/shoenig/test"
)

func inJail(config, more string) string {
	return "driver = \"exec\"\nconfig {\ncommand = \"x\"\n" + config + "\n}\n" + more
}

func TestCheckNamesTheCapabilitiesThatATaskLoses(t *testing.T) {
	for task, loses := range map[string]bool{
		inJail("", ""): true,
		"driver = \"java\"\nuser = \"app\"\nconfig { class = \"x\" }": true,
		inJail(`cap_add = ["chown"]`, ""):                             true,
		inJail(`cap_add = ["CAP_SETUID"]`, ""):                        false,
		inJail(`cap_drop = ["all"]`, ""):                              false,
		inJail("", `user = "root"`):                                   false,
		"driver = \"raw_exec\"\nconfig { command = \"x\" }":           false,
	} {
		test.Eq(t, loses, strings.Contains(linesOf(checkTask(t, new(Check), task), Differs), "setuid"), test.Sprint(task))
	}
}

func TestCheckFindsWhatAJailWouldStop(t *testing.T) {
	const (
		mount = "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\n}\n"
		csi   = "user = \"root\"\ncsi_plugin {\nid = \"p\"\ntype = \"node\"\n}"
	)
	plugin := func(text string) string { return "plugin \"exec\" {\nconfig {\n" + text + "\n}\n}" }
	volume := func(path string) string { return "client {\nhost_volume \"v\" { path = \"" + path + "\" }\n}" }
	for _, c := range []struct {
		client, task string
		verdict      Verdict
		names        string
	}{
		{"", inJail("", ""), Warning, ""},
		{"", inJail("", ""), Differs, "no_seccomp"},
		{"", inJail("", mount), Warning, "dac_override"},
		{"", inJail(`cap_add = ["dac_override"]`, mount), Warning, ""},
		{"", inJail("", "}\ntask \"other\" {\n"+inJail("", `user = "root"`)), Warning, "alloc/"},
		{"", inJail("", csi), Warning, "allow_devices"},
		{"", inJail(`cap_add = ["sys_admin"]`, csi), Warning, ""},
		{plugin(`allow_devices = ["all"]`), inJail("", csi), Warning, ""},
		{volume("/dev"), inJail("", mount), Warning, "allow_devices"},
		{"", inJail(`pid_mode = "${meta.mode}"`, ""), Warning, "no_landlock"},
		{plugin(`default_pid_mode = "host"`), inJail("", ""), Warning, "no_landlock"},
		{plugin(`no_landlock = true`), inJail(`pid_mode = "host"`, ""), Warning, ""},
		{volume("/var/lib/nomad/"), inJail("", mount), Refused, "host_volume"},
		{volume("/var/lib/nomad/public"), inJail("", mount), Refused, ""},
	} {
		check := checkTask(t, configured(t, c.client), c.task)
		if found := linesOf(check, c.verdict); c.names == "" {
			test.Eq(t, "", found+linesOf(check, Refused), test.Sprint(c))
		} else {
			test.StrContains(t, found, c.names, test.Sprint(c))
		}
	}

	found := linesOf(configured(t, "client {\nchroot_env {\n\"/etc\" = \"/etc\"\n\"/etc/nomad.d/ca.pem\" = \"/ca.pem\"\n}\n}"), Warning)
	test.StrContains(t, found, "chroot_env leaves out /etc/nomad.d/ca.pem")
	test.Eq(t, 1, strings.Count(found, "chroot_env"))
}
