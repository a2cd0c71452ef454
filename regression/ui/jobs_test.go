package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	headingState = ".heading .badge"
	// measuring is asked of a node that may just have lost the task.
	measuring = "/v1/client/allocation/"
)

func readJob(t *testing.T, c *harness.Cluster, id string) *api.Job {
	job, _, err := c.API().Jobs().Info(id, nil)
	must.NoError(t, err)
	return job
}

func TestRunAJobReadItsLogsAndStopIt(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, ClientConfig: `client { max_kill_timeout = "5m" }`})
	b := newTab(t, c, "/v1/jobs/parse", measuring)
	b.open("")
	b.sees("main", "No jobs")
	b.inspect("jobs-empty")

	b.press("Run a job")
	b.fill("[name=text]", `job "web" {`)
	b.press("Plan")
	b.sees("[role=alert]", "Failed to parse job")
	b.fill("[name=text]", harness.OneTask("web", "service", "", `kill_timeout = "5m"`+"\n"+
		c.Probe(harness.Probe{Name: "web", Stubborn: true, Gate: "end", Greeting: "hello", Farewell: "goodbye"})))
	b.press("Plan")
	b.sees("main", "This creates the job web", "1 allocation to start")
	b.inspect("editor")
	must.SliceEmpty(t, c.Journal())
	b.press("Run")
	b.sees(headingState, "running")
	task := c.AwaitEvent("web", harness.Started)

	logs := newTab(t, c)
	logs.open("allocations/" + task.Alloc)
	logs.press("Logs")
	logs.sees("pre.log", "hello")

	// The dialog starts on Cancel, so a stray Enter destroys nothing.
	b.press("Stop")
	b.await(`document.activeElement.innerText === 'Cancel'`)
	b.do(chromedp.KeyEvent("\r"))
	b.await(`!document.querySelector('dialog')`)
	must.False(t, *readJob(t, c, "web").Stop)

	b.press("Stop")
	b.confirm("Stop job")
	c.AwaitEvent("web", harness.Signalled)
	b.sees(headingState, "stopping")
	b.sees("tr", task.Alloc[:8], "stopping", "Waiting for")
	logs.sees(headingState, "stopping")
	b.inspect("job-stopping")
	b.press("Jobs")
	b.sees("tr", "web", "1 stopping")
	must.True(t, task.Alive())

	c.Open("end")
	b.sees("tr", "web", "stopped")
	must.False(t, task.Alive())
	logs.sees("pre.log", "hello\ngoodbye")
	logs.sees(headingState, "complete")

	c.Close("end")
	b.press("web")
	b.press("Start")
	b.confirm("Start job")
	c.AwaitEvents(2, "web", harness.Started)
}

func TestChangeAJob(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	text := harness.OneTask("web", "service", "update {\n canary = 1\n min_healthy_time = \"1ms\"\n}", `env { EDITION = "first" }`+"\n"+c.Probe(harness.Probe{Name: "web"}))
	c.MustRun("job", "run", c.JobFile(text))
	b := newTab(t, c, "/v1/jobs?", "/report/submission", measuring)
	plan := func(edition string) {
		b.press("Definition")
		b.await(`document.querySelector('[name=text]')?.value.includes('EDITION')`)
		b.fill("[name=text]", strings.Replace(text, "first", edition, 1))
		b.press("Plan")
		b.sees(".diff", "EDITION", edition)
	}
	b.open("jobs/web@default")
	plan("second")
	b.inspect("plan")
	b.press("Run")
	b.sees(".card", "Deployment of version 1", "1 of 1 healthy", "canaries")
	b.press("Promote")
	b.confirm("Promote canaries")
	c.AwaitEvent("web", harness.Exited)
	b.await(`!document.body.innerText.includes('Deployment of')`)

	// A plan is void once someone else has changed the job.
	plan("third")
	c.Submit(strings.Replace(text, "first", "other", 1))
	b.press("Run")
	b.sees("[role=alert]", "conflicting job modify index")
	b.press("Overview")
	b.press("Fail")
	b.confirm("Fail deployment")
	b.sees(".card", "Deployment of version 2", "failed")

	b.press("Versions")
	b.sees(".card", "Version 1", `"first" → "second"`)
	b.inspect("versions")
	b.press("Revert to this")
	b.confirm("Revert")
	must.Eq(t, "second", readJob(t, c, "web").TaskGroups[0].Tasks[0].Env["EDITION"])
	b.sees(".about", "version 3")
	c.Await("the deployment", func() bool { return *readJob(t, c, "web").Stable })

	b.press("Scale")
	b.fill("[name=count]", "2")
	b.confirm("Scale")
	must.Eq(t, 2, *readJob(t, c, "web").TaskGroups[0].Count)

	b.visit("allocations/" + c.AwaitAllocs(2, "web", api.AllocClientStatusRunning)[0].ID)
	b.press("Restart")
	b.confirm("Restart tasks")
	b.sees(".timeline", "Restart")
	b.press("Stop")
	b.confirm("Stop allocation")
	b.sees(".tiles", "stop", "complete", "released")

	c.Submit(fmt.Sprintf(`job "report" {
		type = "batch"
		parameterized { meta_required = ["month"] }
		group "g" {
			task "t" {
				%s
			}
		}
	}`, harness.ShellTask("true")))
	b.visit("jobs/report")
	b.press("Dispatch")
	b.fill("[name=month]", "May")
	b.fill("[name=payload]", "é")
	b.confirm("Dispatch")
	b.sees("h1", "report/dispatch-")
	child := readJob(t, c, b.text("h1"))
	must.Eq(t, "May é", child.Meta["month"]+" "+string(child.Payload))

	// Without a source file, the editor's JSON must describe the same job.
	job := readJob(t, c, "report")
	job.Priority = new(60)
	_, _, err := c.API().Jobs().Register(job, nil)
	must.NoError(t, err)
	b.visit("jobs/report@default/definition")
	b.press("Plan")
	b.sees("main", "this is its JSON", "The definition is the same")
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	const name, output = `<img/src=x>"'&amp;@b/../c?d#e%2F`, `<script>document.title='ran'</script><img src=x onerror=alert(1)>`
	c := harness.Dev(t)
	job := api.NewServiceJob(name, output, "global", 50)
	job.Meta = map[string]string{"note": output}
	job.UI = &api.JobUIConfig{Description: output, Links: []*api.JobUILink{{Label: "guide", URL: "javascript:alert(1)"}}}
	job.AddTaskGroup(api.NewTaskGroup("<b>", 1).AddTask(&api.Task{
		Name: "main", Driver: "raw_exec", Config: c.ProbeConfig(harness.Probe{Name: "odd", Greeting: "\x1b[31m" + output}),
	}))
	_, _, err := c.API().Jobs().Register(job, nil)
	must.NoError(t, err)
	alloc := c.AwaitEvent("odd", harness.Started).Alloc

	b := newTab(t, c)
	onlyText := func(selector, text string) {
		t.Helper()
		b.sees(selector, text)
		b.await(`!document.querySelector('main :is(img, script, b, [href^=javascript])')`)
	}
	b.open("jobs")
	b.press(name)
	onlyText("h1", name)
	onlyText("p.lines", output)
	b.inspect("job-odd")
	b.press("Stop")
	onlyText("dialog h2", name)
	b.visit("allocations/" + alloc + "/main/logs")
	onlyText("pre.log", output)
	must.Eq(t, output, strings.TrimSpace(b.text("pre.log")))
	b.visit("allocations/" + alloc + "/fs/alloc/logs/main.stdout.0")
	onlyText("pre.log", output)

	address := strings.TrimPrefix(strings.TrimSpace(c.MustRun("ui", "-show-url", name).Stdout), "URL for web UI: ")
	b.do(chromedp.Navigate(address))
	onlyText("h1", name)
}
