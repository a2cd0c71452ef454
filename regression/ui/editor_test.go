package ui

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestTheEditorTakesFilesAsPeopleHaveThem(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1})
	job := func(name, note string) string {
		return harness.OneTask(name, "batch", "", "meta { note = "+note+" }\n"+harness.ShellTask("true"))
	}
	c.File("note.txt", "from a file")
	c.MustRun("job", "run", "-detach", c.JobFile(job("reads", `file("note.txt")`)))
	c.MustRun("job", "run", "-detach", "-var-file", c.File("note.hcl", `note = "lost"`), "-var", "note=won", c.JobFile("variable \"note\" {}\n"+job("overrides", "var.note")))
	b := newTab(t, c, "/v1/jobs/parse")

	b.open("jobs/reads@default/definition")
	b.press("Plan")
	b.sees("main", "cannot parse its source file", "The definition is the same", "Source file")
	b.inspect("editor-json")
	b.visit("jobs/overrides@default/definition")
	b.press("Plan")
	b.sees("#plan", "overrides", "The definition is the same")

	// A Uint16Array is little-endian, as PowerShell's files are.
	b.visit("jobs/run")
	b.await(`((input) => {
		const chosen = new DataTransfer();
		chosen.items.add(new File([Uint16Array.from('\ufeff' + %q, (c) => c.charCodeAt(0))], 'job.hcl'));
		return Object.assign(input, {files: chosen.files}).dispatchEvent(new Event('change'));
	})(document.querySelector('[type=file]'))`, job("saved", `"é"`))
	b.await(`document.querySelector('[name=text]').value`)
	b.press("Plan")
	b.press("Run")
	b.sees("h1", "saved")
	must.Eq(t, "é", readJob(t, c, "saved").TaskGroups[0].Tasks[0].Meta["note"])
}
