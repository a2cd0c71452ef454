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

// TestRoutes sends the requests of the scripts to both servers, and compares the answers.
func TestRoutes(t *testing.T) {
	t.Parallel()
	known := readKnown(t)
	play(t, known, "requests-open.txt", harness.Layout{Servers: 1})
	play(t, known, "requests.txt", harness.Layout{Combined: 1, ACLs: true})
	t.Run("every listed difference occurs", func(t *testing.T) {
		for _, entry := range known {
			test.True(t, entry.seen, test.Sprintf("%s: no longer occurs: %s", entry.at, entry.text))
		}
	})
}

func play(t *testing.T, known []*knownDifference, script string, layout harness.Layout) {
	layout.Binary = harness.Upstream(t)
	theirs := newSite(t, layout)
	layout.Binary = drover(t)
	ours := newSite(t, layout)
	for _, st := range readScript(t, script) {
		if !slices.Contains(methods, st.verb()) {
			ours.prepare(st)
			theirs.prepare(st)
			continue
		}
		st.allow(t, "body", "header", "as", "status", "keep", "share", "sort", "vary", "opaque", "shape", "values", "websocket")
		// The requests stand outside the subtest, so that -run can pick one without losing its set-up.
		want, theirErr := theirs.ask(st)
		got, ourErr := ours.ask(st)
		for _, name := range st.all("share") {
			theirs.values[name] = encode(want.body)
			ours.values[name] = theirs.values[name]
		}
		t.Run(requestName(st), func(t *testing.T) {
			if theirErr != nil || ourErr != nil {
				t.Fatalf("%s: upstream: %v; Drover: %v", st.at, theirErr, ourErr)
			}
			// Two servers that refuse a mistyped request alike would prove nothing.
			if expected := cmp.Or(st.one("status"), "200"); strconv.Itoa(want.status) != expected {
				t.Errorf("%s: upstream answered %d, not %s: %.300s", st.at, want.status, expected, encode(want.body))
			}
			for _, d := range differences("", want.status >= http.StatusBadRequest, theirs.normalise(st, want), ours.normalise(st, got)) {
				if line := requestName(st) + " | " + d; !excuse(known, line) {
					t.Errorf("%s: not in differences.txt:\n%.600s", st.at, line)
				}
			}
		})
	}
}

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
