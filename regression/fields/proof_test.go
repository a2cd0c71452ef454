package fields

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var ignore = flag.Bool("ignore", false, "submit each proof's control twice, as if its field were ignored, and expect the proof to fail")

// A proof is a job and its control, and what each must be seen to do.
//
// In any text, «A¦B» is A for the job and B for the control. @ID, @DIR and @PORT
// are a name, a directory and a port that no other job has; a world may add more.
type proof struct {
	// field is "Type.Field" of the api module: the one thing in which the two jobs differ.
	field string

	// kind is the job's type, by default batch.
	kind string
	// job, group and task are more HCL for the job, its group "g" and its task "main".
	job, group, task string
	// script is what "main" runs; by default it sleeps. driver is raw_exec by default.
	script, driver string
	// config replaces the config that runs the script.
	config string
	// edit changes the job, and not the control, in a way that HCL cannot.
	edit func(*api.Job)

	// before and then are done to each job before and after it is submitted.
	before, then step
	see          observer
	// want is a regular expression for all that see returns. It must come true for both, and stay so.
	want string
}

type (
	step     func(*run)
	observer func(*run) string
)

// A side is the job or its control.
type side int

const (
	withField side = iota
	control
)

var choice = regexp.MustCompile(`«([^¦]*)¦([^»]*)»`)

func (s side) of(text string) string { return choice.ReplaceAllString(text, fmt.Sprintf("${%d}", s+1)) }

// parse returns one side's job, after fill has replaced the names that begin with @.
func (p proof) parse(t *testing.T, s side, fill func(string) string) *api.Job {
	text := fmt.Sprintf("job \"@ID\" {\ntype = %q\n%s\ngroup \"g\" {\n%s\ntask \"main\" {\n%s\n%s\n}\n}\n}",
		cmp.Or(p.kind, api.JobTypeBatch), p.job, p.group, p.task, p.program())
	text = fill(s.of(text))
	parsed, err := jobspec.Parse([]byte(text), jobspec.Options{Filename: p.field})
	must.NoError(t, err, must.Sprint(text))
	if p.edit != nil && s == withField {
		p.edit(parsed.Job)
	}
	return parsed.Job
}

func (p proof) program() string {
	driver, script := cmp.Or(p.driver, "raw_exec"), cmp.Or(p.script, sleeps)
	switch {
	case p.config != "":
		return fmt.Sprintf("driver = %q\nconfig {\n%s\n}", driver, p.config)
	case driver == "raw_exec":
		return shell(script)
	}
	return fmt.Sprintf("driver = %q\nconfig {\ncommand = \"/bin/sh\"\nargs = [\"-c\", %s]\n}", driver, strconv.Quote(script))
}

// shell is the body of a task whose output the observer printed returns.
func shell(script string) string { return harness.ShellTask("exec >>@DIR/out; " + script) }

// A trial is a proof whose two jobs have been submitted.
type trial struct {
	proof
	runs [2]*run
}

// begin submits both jobs, and does the proof's steps to them.
func (w *world) begin(t *testing.T, p proof) trial {
	tr := trial{proof: p}
	for s := range tr.runs {
		submitted := side(s)
		if *ignore {
			submitted = control
		}
		r := w.newRun(t)
		r.job = p.parse(t, submitted, r.fill)
		if p.before != nil {
			p.before(r)
		}
		r.submit()
		tr.runs[s] = r
	}
	for _, r := range tr.runs {
		if p.then != nil {
			p.then(r)
		}
	}
	return tr
}

// settling is how long both observations must last. It gives the job to which
// nothing is to happen the time to show that it was not merely the slower one.
const settling = time.Second

func (tr trial) judge(t *testing.T) {
	var seen [2]string
	matches := func(s, pattern side) bool {
		return regexp.MustCompile(`^(?s:` + pattern.of(tr.want) + `)$`).MatchString(seen[s])
	}
	holds := func() bool {
		for s, r := range tr.runs {
			seen[s] = r.unfill(tr.see(r))
		}
		return matches(withField, withField) && matches(control, control)
	}
	lasts := func() bool {
		if !holds() {
			return false
		}
		time.Sleep(settling)
		return holds()
	}
	if *ignore {
		must.True(t, poll(*patience, func() bool { holds(); return matches(control, control) }), must.Sprintf("the control shows %q", seen[control]))
		must.False(t, poll(5*settling, lasts), must.Sprint("the proof passes although its field is ignored"))
		return
	}
	if !poll(*patience, lasts) {
		t.Fatalf("want %s\nthe job shows %q: %s\nthe control shows %q: %s",
			tr.want, seen[withField], tr.runs[withField].describe(), seen[control], tr.runs[control].describe())
	}
	must.False(t, matches(withField, control) || matches(control, withField), must.Sprintf("%s does not tell %q apart", tr.want, seen))
}

// prove runs each proof as a subtest.
func (w *world) prove(t *testing.T, proofs []proof) {
	each(t, proofs, func(t *testing.T, i int) {
		tr := w.begin(t, proofs[i])
		tr.judge(t)
		for _, r := range tr.runs {
			r.stop()
		}
	})
}

// proveAcross is prove for fields that show only when something happens to a
// node. That happens once, after all jobs have been submitted.
func (w *world) proveAcross(t *testing.T, proofs []proof, event func()) {
	var trials []trial
	for _, p := range proofs {
		trials = append(trials, w.begin(t, p))
	}
	event()
	each(t, proofs, func(t *testing.T, i int) { trials[i].judge(t) })
}

// slots bounds the proofs under way in all worlds. That is more than t.Parallel
// would allow, since they mostly wait, but keeps their starts from starving an agent.
var slots = make(chan struct{}, 24)

func each(t *testing.T, proofs []proof, test func(t *testing.T, i int)) {
	var all sync.WaitGroup
	for i, p := range proofs {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			t.Run(p.field, func(t *testing.T) { test(t, i) })
		})
	}
	all.Wait()
}

var patience = flag.Duration("patience", harness.Patience, "how long to wait for each observation")

// poll backs off, because dozens of proofs poll one server.
func poll(limit time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := 100 * time.Millisecond; !condition(); pause = min(2*pause, time.Second) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
