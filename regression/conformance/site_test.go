package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// siteConfig keeps a server that joins from voting, so that losing it costs no
// quorum, and keeps what differs between kernels out of a node's facts.
const siteConfig = `
client {
  cni_path = "/nonexistent"
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault,bridge,cni,landlock"
    "driver.allowlist"     = "raw_exec"
  }
}
autopilot {
  server_stabilization_time = "1h"
  cleanup_dead_servers      = false
}
telemetry {
  prometheus_metrics         = true
  publish_allocation_metrics = true
}`

// A site is a cluster that a script runs on.
type site struct {
	*harness.Cluster
	t     *testing.T
	token string
	http  *http.Client
	// values are what @name stands for.
	values map[string]string
	astray atomic.Bool
	// Cluster.Binary is whichever of these is about to run.
	agents, cli string
	spare       *harness.Cluster
}

// newSite launches the servers. Scripts do the rest, so that they can test the bootstrap of ACLs.
func newSite(t *testing.T, layout harness.Layout) *site {
	layout.Config += siteConfig
	s := &site{Cluster: harness.New(t, layout), t: t, http: &http.Client{
		Transport:     &http.Transport{DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	t.Cleanup(s.http.CloseIdleConnections)
	if layout.ACLs {
		s.token = harness.ManagementToken
	}
	s.values = map[string]string{"dir": s.Dir, "url": s.Server().URL(), "root": harness.ManagementToken, "rpc": s.Server().RPCAddress()}
	files, err := filepath.Glob("testdata/files/*")
	must.NoError(t, err)
	for _, path := range files {
		text, err := os.ReadFile(path)
		must.NoError(t, err)
		s.File(filepath.Base(path), string(text))
		s.values[strings.ReplaceAll(filepath.Base(path), ".", "_")] = encode(string(text))
	}
	s.agents = s.Binary
	s.Server().Launch()
	return s
}

var placeholder = regexp.MustCompile(`@[a-z][a-z0-9_]*`)

// fill replaces each @name by its value, and @name_short by the start of it.
func (s *site) fill(text string) (string, error) {
	var err error
	return placeholder.ReplaceAllStringFunc(text, func(ref string) string {
		name, short := strings.CutSuffix(ref[1:], "_short")
		value, ok := s.values[name]
		if !ok {
			err = fmt.Errorf("no earlier step gave %s a value", ref)
		} else if short {
			return value[:min(8, len(value))]
		}
		return value
	}), err
}

func (s *site) address(path string) string {
	switch {
	case strings.HasPrefix(path, "http://"):
	case strings.HasPrefix(path, "/"):
		path = s.Server().URL() + path
	default:
		path = s.Server().URL() + "/v1/" + path
	}
	return strings.NewReplacer(" ", "%20", `"`, "%22").Replace(path)
}

// open sends a request with the site's token, unless a header line replaces it.
func (s *site) open(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.address(path), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Nomad-Token", s.token)
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ":")
		request.Header.Set(name, strings.TrimSpace(value))
	}
	return s.http.Do(request)
}

// read returns the JSON of a GET, or else its status and text as an object.
func (s *site) read(path string) any {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	response, err := s.open(ctx, http.MethodGet, path, "")
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a short body fails the caller's condition
	if value, err := decode(body); err == nil && response.StatusCode == http.StatusOK {
		return value
	}
	return map[string]any{"status": strconv.Itoa(response.StatusCode), "text": string(body)}
}

// prepare carries out a step that only sets the scene:
//
//	await PATH FIELD=GLOB...  waits until a GET answers so
//	keep NAME PATH FIELD      waits for the field, and makes it @NAME
//	do ACTION                 runs one of the actions
func (s *site) prepare(st step) error {
	s.t.Helper()
	st.allow(s.t)
	text, err := s.fill(st.rest())
	args := words(text)
	switch {
	case err != nil:
	case st.text == "do await the CSI plugin":
		err = s.awaitPlugin()
	case st.verb() == "do" && actions[text] != nil:
		actions[text](s)
	case st.verb() == "await" && len(args) > 1:
		err = s.await(args[0], args[1:]...)
	case st.verb() == "keep" && len(args) == 3:
		err = s.eventually(func() error { return s.keep(args[0], s.read(args[1]), args[2]) })
	default:
		err = errors.New("no such step")
	}
	if err != nil {
		return fmt.Errorf("%s, on %s: %w", st.text, s.Server().URL(), err)
	}
	return nil
}

func (s *site) await(path string, conditions ...string) error {
	return s.eventually(func() error {
		answer := s.read(path)
		for _, condition := range conditions {
			name, want, _ := strings.Cut(condition, "=")
			if got, ok := field(answer, name); !ok || !glob(want).MatchString(got) {
				return fmt.Errorf("%s is %q in %.2000s", name, got, encode(answer))
			}
		}
		return nil
	})
}

func (s *site) keep(name string, answer any, path string) error {
	value, _ := field(answer, path)
	if value == "" {
		return fmt.Errorf("no %s in %.2000s", path, encode(answer))
	}
	s.values[name] = value
	return nil
}

// patience is short once a wait has failed, since later steps may wait for what will never come.
func (s *site) patience() time.Duration {
	if s.astray.Load() {
		return harness.Patience / 9
	}
	return harness.Patience
}

func (s *site) eventually(attempt func() error) error {
	err := retry(s.patience(), attempt)
	if err != nil {
		s.astray.Store(true)
	}
	return err
}

// retry returns the last error if no attempt succeeds in time.
func retry(limit time.Duration, attempt func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(25 * time.Millisecond) {
		if err := attempt(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// field follows a path of keys and positions, such as 0.TaskStates.main.State.
// "#" is the length of a list, and "." the whole value.
func field(value any, path string) (string, bool) {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		found := false
		switch inner := value.(type) {
		case map[string]any:
			value, found = inner[key]
		case []any:
			if key == "#" {
				value, found = len(inner), true
			} else if i, err := strconv.Atoi(key); err == nil && i < len(inner) {
				value, found = inner[i], true
			}
		}
		if !found {
			return "", false
		}
	}
	if text, ok := value.(string); ok {
		return text, true
	}
	return encode(value), true
}

func decode(text []byte) (value any, err error) {
	if !json.Valid(text) {
		return nil, errors.New("not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return value, decoder.Decode(&value)
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}
