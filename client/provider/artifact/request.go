package artifact

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-getter/v2"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/taskenv"
)

// request is what the downloading process reads from its standard input.
type request struct {
	Source   string
	Mode     string
	Headers  http.Header
	Insecure bool
	// Stage is an empty directory to work in. The result goes to staged within it.
	Stage string
	Limits

	// subdir is the part of the result that the job wants. It is picked out
	// afterwards, where no link in a repository can lead elsewhere.
	subdir string
}

const staged = "result"

func newRequest(env *taskenv.Env, spec *api.TaskArtifact, limits Limits) (*request, error) {
	var errs error
	expand := func(text string) string {
		expanded, err := env.Expand(text)
		errs = errors.Join(errs, err)
		return expanded
	}
	r := &request{Mode: *spec.GetterMode, Insecure: *spec.GetterInsecure, Headers: http.Header{}, Limits: limits}
	for name, value := range spec.GetterHeaders {
		r.Headers.Set(name, expand(value))
	}
	r.Source, r.subdir = getter.SourceDirSubdir(expandShorthand(expand(*spec.GetterSource)))
	if !isValidURL(r.Source) {
		return nil, errInvalidURL
	}
	base, rawQuery, _ := strings.Cut(r.Source, "?")
	// Go refuses a semicolon in a query, but download links hold them.
	query, err := url.ParseQuery(strings.ReplaceAll(rawQuery, ";", "%3B"))
	if err != nil {
		return nil, errors.New("the query in its source cannot be parsed")
	}
	for name, value := range spec.GetterOptions {
		query.Set(name, expand(value))
	}
	if strings.HasPrefix(query.Get("ref"), "-") || strings.HasPrefix(query.Get("rev"), "-") {
		return nil, errors.New("a ref or rev must not start with a dash")
	}
	if len(query) > 0 {
		r.Source = base + "?" + query.Encode()
	}
	return r, errs
}

// inherited are the variables that every download gets from the agent.
var inherited = []string{
	"PATH", "HOME", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

func (r *request) run(ctx context.Context, environment []string) error {
	input, err := json.Marshal(r)
	if err != nil {
		return err
	}
	self, err := ownBinary()
	if err != nil {
		return err
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, self, Mode)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = r.Stage, &output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	for _, name := range slices.Concat(inherited, environment) {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	// Without "file" among git's protocols, a job cannot read the host's repositories.
	cmd.Env = append(cmd.Env, "TMPDIR="+r.Stage, "GIT_ALLOW_PROTOCOL=http:https:ssh:git", "GIT_TERMINAL_PROMPT=0")
	// The pipe stays open: its end tells the process that the agent has gone.
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	_, _ = pipe.Write(input) // a process that has gone says why through Wait
	if err := cmd.Wait(); err != nil {
		text := strings.ReplaceAll(output.String(), r.Stage, "")
		return errors.New(cmp.Or(withoutCredentials(strings.Join(strings.Fields(text), " ")), err.Error()))
	}
	return nil
}

// ownBinary works also when the binary has been replaced since the agent started.
func ownBinary() (string, error) {
	const link = "/proc/self/exe"
	if _, err := os.Stat(link); err == nil {
		return link, nil
	}
	return os.Executable()
}

// withoutCredentials takes the user, password and query out of each URL in a text.
func withoutCredentials(text string) string {
	text = regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(text, "://")
	text = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*[^\s"':]`).ReplaceAllString(text, "$1")
	return regexp.MustCompile(`\?[^\s"']*=[^\s"']*`).ReplaceAllString(text, "")
}

func tooLarge(what string, limit int64, setting string) error {
	return fmt.Errorf("%s is larger than the limit of %d bytes (client.artifact.%s)", what, limit, setting)
}
