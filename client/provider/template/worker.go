package template

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	ct "github.com/hashicorp/consul-template/template"

	"github.com/drover/drover/internal/confine"
)

// Mode is the first argument of a process that must call Main and do nothing
// else. Every binary that renders templates has to check for it, test binaries too.
const Mode = "template-render"

// workerName is what ps shows for a worker.
const workerName = "nomad-template-worker"

// Main is the worker process, which executes one template. It reads from standard
// input and answers on descriptor 3, since a template can print to standard output.
func Main() int {
	if err := work(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// program is a template to execute, with its options.
type program struct {
	Text, Left, Right string
	ErrMissingKey     bool
	Denylist          []string
	// Now is the current time as the template sees it.
	Now time.Time
}

// renderResult is the result of executing a program.
type renderResult struct {
	Output []byte
	// Writes holds the arguments of each call of writeToFile.
	Writes    [][]string
	ReadClock bool
	// Failure is the library's message if the template is at fault.
	Failure string
}

// A worker first receives a workerRequest. It then sends a message for each query and
// gets a reply, and ends with a message that holds the result.
type (
	workerRequest struct {
		Program program
		Limits  limits
	}
	message struct {
		Query  *query
		Result renderResult
	}
	reply struct {
		Value value
		Error string
	}
)

func work() error {
	const pipe = 3
	syscall.CloseOnExec(pipe)
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.NewFile(pipe, "agent"))
	var given workerRequest
	if err := in.Decode(&given); err != nil {
		return err
	}
	confine.Self(given.Limits.CPU, given.Limits.Memory)

	made := given.Program.run(func(q query) (answer reply) {
		if out.Encode(message{Query: &q}) != nil || in.Decode(&answer) != nil {
			os.Exit(1) // the agent is gone
		}
		return answer
	})
	if made.size() > maxBytes {
		made = renderResult{Failure: fmt.Sprintf("its output is larger than the limit of %d MiB", maxBytes>>20)}
	}
	return out.Encode(message{Result: made})
}

func (p renderResult) size() int {
	size := len(p.Output)
	for _, write := range p.Writes {
		size += len(write[len(write)-1])
	}
	return size
}

// run executes the program with every function that reaches outside it replaced.
func (p program) run(ask func(query) reply) (made renderResult) {
	functions := readers(ask)
	functions["timestamp"] = func(layout ...string) (string, error) {
		made.ReadClock = true
		return formatTime(p.Now.UTC(), layout)
	}
	functions["writeToFile"] = func(path, user, group, perms, first string, more ...string) string {
		made.Writes = append(made.Writes, append([]string{path, user, group, perms, first}, more...))
		return ""
	}
	parsed, err := ct.NewTemplate(&ct.NewTemplateInput{
		Contents: p.Text, LeftDelim: p.Left, RightDelim: p.Right, ErrMissingKey: p.ErrMissingKey,
		ExtFuncMap: functions, FunctionDenylist: p.Denylist,
	})
	if err != nil {
		return renderResult{Failure: err.Error()}
	}
	result, err := parsed.Execute(&ct.ExecuteInput{Brain: ct.NewBrain()})
	if err != nil {
		return renderResult{Failure: err.Error()}
	}
	made.Output = result.Output
	return made
}

func formatTime(now time.Time, layout []string) (string, error) {
	switch {
	case len(layout) == 0:
		return now.Format(time.RFC3339), nil
	case len(layout) > 1:
		return "", errors.New("it takes at most one layout")
	case layout[0] == "unix":
		return strconv.FormatInt(now.Unix(), 10), nil
	}
	return now.Format(layout[0]), nil
}

// readers returns the functions that read data, each of which asks for it.
func readers(ask func(query) reply) map[string]any {
	replies := map[string]reply{}
	read := func(name string, args ...string) (any, error) {
		id := fmt.Sprintf("%s%q", name, args)
		answer, known := replies[id]
		if !known {
			answer = ask(query{name, args})
			replies[id] = answer
		}
		if answer.Error != "" {
			return nil, errors.New(answer.Error)
		}
		return answer.Value.decode()
	}
	envOrDefault := func(name, fallback string) (any, error) {
		if found, err := read("env", name); found != nil || err != nil {
			return found, err
		}
		return fallback, nil
	}
	functions := map[string]any{}
	for _, name := range remoteFunctions {
		functions[name] = func(args ...string) (any, error) { return read(name, args...) }
	}
	functions["nomadService"] = func(args ...any) (any, error) {
		texts := make([]string, len(args))
		for i, arg := range args {
			texts[i] = fmt.Sprint(arg)
		}
		return read("nomadService", texts...)
	}
	functions["file"] = func(path string) (any, error) { return read("file", path) }
	functions["envOrDefault"] = envOrDefault
	functions["env"] = func(name string) (any, error) { return envOrDefault(name, "") }
	functions["mustEnv"] = func(name string) (any, error) {
		found, err := envOrDefault(name, "")
		if found == "" {
			err = fmt.Errorf("required environment variable %s is empty", name)
		}
		return found, err
	}
	return functions
}
