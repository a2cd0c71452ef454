package migration

import (
	"strings"
	"testing"

	"github.com/shoenig/test"

	"github.com/drover/drover/regression/harness"
)

func TestCheckFiles(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Servers: 1}) // it is never started
	m := &move{t: t, to: c}
	urgent := withBlock(idleJob("urgent", 1), "priority = 150")
	c.File("good/web.hcl", "\ufeff"+strings.ReplaceAll("variable \"n\" {}\n"+withBlock(idleJob("web", 1), "priority = var.n"), "\n", "\r\n"))
	c.File("good/deep/api.json", `{"Job": {"ID": "api", "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "exec", "Config": {"command": "/bin/true"}}]}]}}`)
	c.File("good/volume.hcl", `type = "csi"`)
	c.File("bad/mesh.nomad", harness.OneTask("mesh", "service", "service {\nname = \"m\"\nconnect { native = true }\n}", harness.ShellTask("true")))
	c.File("bad/broken.nomad.hcl", "job {{")
	c.File("bad/urgent.nomad", urgent)
	c.File("server.hcl", "data_dir = \"/var/lib/nomad\"\nserver {\nenabled = true\njob_max_priority = 200\n}\naudit { enabled = true }")
	c.File("typo.hcl", "dta_dir = \"/x\"\nlog_lvl = \"info\"")
	c.File("none/notes.txt", "")

	m.report(0, "check", "-var", "n=60", "good").counts(0, "refused").has("differs file good/web.hcl", "differs file good/deep/api.json: ...sudo")
	m.report(2, "check", "good").has("refused file good/web.hcl")
	m.report(2, "check", "bad").has("refused file bad/mesh.nomad: ...Connect", "refused file bad/broken.nomad.hcl", "refused file bad/urgent.nomad: ...priority")
	m.report(0, "check", "-config", "server.hcl", "bad/urgent.nomad").has("warning configuration: ...audit", "differs configuration: ...server_service_name")
	m.report(2, "check", "-config", "typo.hcl").counts(2, "refused configuration: typo.hcl:")

	text := m.run(2, "check", "-var", "n=60", "good", "bad").Stdout
	test.StrContains(t, text, "Needs attention\nrefused    file bad/broken.nomad.hcl")
	test.StrContains(t, text, "\n    file good/deep/api.json, file good/web.hcl\n")
	test.StrContains(t, text, "Checked 5 in all")
	test.StrContains(t, m.run(1, "check").Stderr, "Name something to check")
	test.StrContains(t, m.run(1, "check", "none").Stderr, "none holds no job file")
	test.StrContains(t, m.run(1, "check", "missing.nomad").Stderr, "no such file")
	test.StrContains(t, m.run(1, "check", "-config", "missing.hcl").Stderr, "no such file")
}
