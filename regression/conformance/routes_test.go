package conformance

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/shoenig/test"

	"github.com/drover/drover/regression/harness"
)

var methods = []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete}

// upstreamRuns is how often upstream may play the scripts. It has races of its own, which are not ours to
// mend, so an answer is right, and a listed difference occurs, if that is so in any run. Drover plays once.
const upstreamRuns = 3

// TestRoutes sends the requests of the scripts to both servers, and compares the answers.
func TestRoutes(t *testing.T) {
	t.Parallel()
	known := readKnown(t)
	plays := []*play{
		{steps: readScript(t, "requests-open.txt"), layout: harness.Layout{Servers: 1}},
		{steps: readScript(t, "requests.txt"), layout: harness.Layout{Combined: 1, ACLs: true}},
	}
	for range upstreamRuns {
		var problems []error
		for _, p := range plays {
			p.compare(t, known)
			problems = append(problems, p.problems...)
		}
		err := errors.Join(append(problems, unseen(known))...)
		if err == nil {
			break
		}
		t.Logf("after a run of upstream: %v", err)
	}
	for _, p := range plays {
		for i, st := range p.steps {
			if slices.Contains(methods, st.verb()) || p.problems[i] != nil {
				t.Run(requestName(st), func(t *testing.T) { test.NoError(t, p.problems[i], test.Sprint(st.at)) })
			}
		}
	}
	t.Run("every listed difference occurs", func(t *testing.T) { test.NoError(t, unseen(known)) })
}

func unseen(known []*knownDifference) (err error) {
	for _, entry := range known {
		if !entry.seen {
			err = errors.Join(err, fmt.Errorf("%s: no longer occurs: %s", entry.at, entry.text))
		}
	}
	return err
}

// A play is one script, with Drover's reply to each step and what is wrong with it.
type play struct {
	steps    []step
	layout   harness.Layout
	ours     []reply
	problems []error
}

// compare has upstream play the script, and Drover too if it has not yet.
func (p *play) compare(t *testing.T, known []*knownDifference) {
	first := p.ours == nil
	p.layout.Binary = harness.Upstream(t)
	theirs := newSite(t, p.layout).record(p.steps, nil)
	if first {
		p.layout.Binary = drover(t)
		p.ours, p.problems = newSite(t, p.layout).record(p.steps, theirs), make([]error, len(p.steps))
	}
	for i, st := range p.steps {
		if problem := judge(known, st, theirs[i], p.ours[i]); first || problem == nil {
			p.problems[i] = problem
		}
	}
}

// A reply is what came of one step. A step that only sets the scene has just its error.
type reply struct {
	err    error
	status int
	text   string
	// normal is the answer as it is compared.
	normal any
}

// record plays a script. What the script shares is taken from the replies of upstream, or else from its own.
func (s *site) record(steps []step, upstream []reply) []reply {
	replies := make([]reply, len(steps))
	for i, st := range steps {
		if !slices.Contains(methods, st.verb()) {
			replies[i].err = s.prepare(st)
			continue
		}
		st.allow(s.t, "body", "header", "as", "status", "keep", "share", "sort", "vary", "opaque", "shape", "values", "websocket")
		a, err := s.ask(st)
		replies[i] = reply{err: err, status: a.status, text: encode(a.body)}
		for _, name := range st.all("share") {
			s.values[name] = replies[i].text
			if upstream != nil {
				s.values[name] = upstream[i].text
			}
		}
		replies[i].normal = s.normalise(st, a)
	}
	return replies
}

func judge(known []*knownDifference, st step, want, got reply) (problems error) {
	if want.err != nil || got.err != nil {
		return fmt.Errorf("upstream: %w; Drover: %w", cmp.Or(want.err, errNone), cmp.Or(got.err, errNone))
	} else if !slices.Contains(methods, st.verb()) {
		return nil
	}
	// Two servers that refuse a mistyped request alike would prove nothing.
	if expected := cmp.Or(st.one("status"), "200"); strconv.Itoa(want.status) != expected {
		problems = fmt.Errorf("upstream answered %d, not %s: %.300s", want.status, expected, want.text)
	}
	for _, d := range differences("", want.status >= http.StatusBadRequest, want.normal, got.normal) {
		if line := requestName(st) + " | " + d; !excuse(known, line) {
			problems = errors.Join(problems, fmt.Errorf("not in differences.txt:\n%.600s", line))
		}
	}
	return problems
}

var errNone = errors.New("no error")

func requestName(st step) string {
	if st.has("as") {
		return fmt.Sprintf("%s (%s)", st.text, st.one("as"))
	}
	return st.text
}

type answer struct {
	status int
	header http.Header
	body   any // JSON, or else a string
}

// ask sends a step's request, and keeps the values that it names.
func (s *site) ask(st step) (a answer, err error) {
	path, pathErr := s.fill(st.rest())
	body, bodyErr := s.fill(st.one("body"))
	headers, headerErr := s.fill(st.one("header"))
	if err := cmp.Or(pathErr, bodyErr, headerErr); err != nil {
		return a, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.patience())
	defer cancel()
	if st.has("websocket") {
		return s.converse(ctx, path)
	}
	response, err := s.open(ctx, st.verb(), path, body, slices.Collect(strings.Lines(headers))...)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	a = answer{status: response.StatusCode, header: response.Header}
	if a.body, err = readBody(st, response); err != nil {
		return a, err
	}
	for _, option := range st.all("keep") {
		name, path, _ := strings.Cut(option, " ")
		if header := a.header.Get(path); header != "" {
			s.values[name] = header
		} else if err := s.keep(name, a.body, path); err != nil {
			return a, err
		}
	}
	return a, nil
}

func readBody(st step, response *http.Response) (_ any, err error) {
	var body io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	if st.has("values") && response.StatusCode == http.StatusOK {
		count, err := strconv.Atoi(st.one("values"))
		if err != nil {
			return nil, err
		}
		return readValues(body, count)
	}
	text, err := io.ReadAll(body)
	if value, notJSON := decode(text); notJSON == nil {
		return value, err
	}
	return string(text), err
}

// readValues reads the start of a stream of objects, without its heartbeats.
func readValues(stream io.Reader, count int) (values []any, err error) {
	decoder := json.NewDecoder(stream)
	decoder.UseNumber()
	for len(values) < count {
		var value map[string]any
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		if len(value) > 0 {
			values = append(values, value)
		}
	}
	return values, nil
}

// converse gives the output and the exit of a command on a websocket, or else how the socket was closed.
func (s *site) converse(ctx context.Context, path string) (answer, error) {
	socket, response, err := websocket.Dial(ctx, s.address(path), &websocket.DialOptions{HTTPHeader: http.Header{"X-Nomad-Token": {s.token}}}) //nolint:bodyclose // Dial does
	if err != nil && response != nil {
		text, err := io.ReadAll(response.Body)
		return answer{response.StatusCode, response.Header, string(text)}, err
	} else if err != nil {
		return answer{}, err
	}
	defer func() { _ = socket.CloseNow() }()
	response.Header.Del("Sec-Websocket-Accept")
	// Upstream waits for the end of input. If the socket has closed, reading says why.
	_ = socket.Write(ctx, websocket.MessageText, []byte(`{"stdin":{"close":true}}`))
	messages := map[string]any{}
	for {
		_, text, err := socket.Read(ctx)
		if end, closed := errors.AsType[websocket.CloseError](err); closed {
			return answer{response.StatusCode, response.Header, map[string]any{"code": end.Code.String(), "reason": end.Reason}}, nil
		} else if err != nil {
			return answer{}, err
		}
		message, err := decode(text)
		if err != nil {
			return answer{}, err
		}
		if _, ok := field(message, "stdout.data"); ok {
			messages["output"] = message
		} else if exited, _ := field(message, "exited"); exited == "true" {
			messages["exit"] = message
			return answer{response.StatusCode, response.Header, messages}, nil
		}
	}
}

var pathVariable = regexp.MustCompile(`:\w+`)

func TestEveryRouteIsAsked(t *testing.T) {
	var succeeding []string
	for _, st := range readScript(t, "requests.txt") {
		if slices.Contains(methods, st.verb()) && cmp.Or(st.one("status"), "200") < "400" {
			path, _, _ := strings.Cut(st.rest(), "?")
			succeeding = append(succeeding, path)
		}
	}
	for _, route := range listed(t, "routes") {
		pattern := regexp.MustCompile("^" + pathVariable.ReplaceAllString(route, "[^/]+") + "$")
		test.True(t, slices.ContainsFunc(succeeding, pattern.MatchString), test.Sprintf("no request of %s succeeds in requests.txt", route))
	}
}
