package template

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	ct "github.com/hashicorp/consul-template/template"

	"github.com/drover/drover/jobspec/templatetext"
)

// maxQueries limits the different reads of one template.
const maxQueries = 2000

// draft is the result of executing a template, before it is written to its file.
type draft struct {
	renderResult
	at time.Time
	// queries holds every read that the template made, by key. inputs are those that had data, and missing the rest.
	queries map[string]query
	inputs  map[string]input
	missing []string
	// secrets holds the data that an error must not quote.
	secrets []any
	// unchanged says that the file on disk needs no update, and outdated that a source has changed since.
	unchanged, outdated bool
	// env holds the environment variables that it read.
	env map[string]string
	// Of upstream's file: held says that it is not to be replaced yet, and unannounced that the task was not told of it.
	held, unannounced bool
}

func (d *draft) reads(key string) bool { return d != nil && d.queries[key].Func != "" }
func (d *draft) lacks(key string) bool { return d != nil && slices.Contains(d.missing, key) }

func (d *draft) digest() string {
	return digest(d.Output, []byte(digest(slices.Concat(d.Writes...)...)))
}

// draft executes a template on the data read so far. The template sees at as the current time.
func (s *session) draft(ctx context.Context, t *template, disk files, at time.Time) (*draft, error) {
	return s.draftAltered(ctx, t, disk, at, nil)
}

// draftAltered lets alter, unless it is nil, replace the answer to each query. That gets the answer both plain and encoded.
func (s *session) draftAltered(ctx context.Context, t *template, disk files, at time.Time, alter func(query, any, value) value) (_ *draft, err error) {
	if t.text == nil {
		text := []byte(*t.spec.EmbeddedTmpl)
		if name := *t.spec.SourcePath; name != "" {
			if text, err = disk.read(name); err != nil {
				return nil, fmt.Errorf("cannot read its source %q: %w", name, err)
			}
		}
		t.text = new(string(text))
	}
	d := &draft{at: at, queries: map[string]query{}, inputs: map[string]input{}, env: map[string]string{}}
	p := program{
		Text: *t.text, Left: cmp.Or(*t.spec.LeftDelim, "{{"), Right: cmp.Or(*t.spec.RightDelim, "}}"),
		ErrMissingKey: *t.spec.ErrMissingKey, Denylist: s.FunctionDenylist, Now: at,
	}
	if !strings.Contains(p.Text, p.Left) {
		d.Output = []byte(p.Text)
		return d, nil
	}
	d.renderResult, err = s.execute(ctx, p, func(q query) (answer reply) {
		found, err := s.answer(d, q, disk)
		if err == nil {
			answer.Value, err = encode(found)
		}
		if err == nil && alter != nil {
			answer.Value = alter(q, found, answer.Value)
		}
		if err != nil {
			answer.Error = err.Error()
		}
		return answer
	})
	switch {
	case err != nil:
		return nil, err
	case len(d.queries) > maxQueries:
		return nil, permanentError{fmt.Errorf("it reads more than the limit of %d different things", maxQueries)}
	case d.Failure != "" && len(d.missing) == 0: // or else a placeholder may be the cause
		problem := templatetext.Explain(d.Failure)
		problem.Cause = redact(problem.Cause, d.secrets)
		if strings.HasSuffix(problem.Cause, "function is disabled") {
			problem.Cause += " by the client's template.function_denylist"
		}
		return nil, permanentError{problem}
	}
	return d, nil
}

// answer gives what a template function returns, or its placeholder while the data is missing.
func (s *session) answer(d *draft, q query, disk files) (any, error) {
	if len(d.queries) > maxQueries {
		return nil, fmt.Errorf("more than %d reads", maxQueries)
	}
	switch q.Func {
	case "env":
		text, set := s.lookupEnv(disk.env, q.Args[0])
		if d.env[q.Args[0]] = text; !set {
			return nil, nil
		}
		if strings.Contains(q.Args[0], "TOKEN") {
			d.secrets = append(d.secrets, text)
		}
		// This is the one variable that is replaced under a running task.
		if vault := s.alloc.Granted(s.task).Vault; q.Args[0] == "VAULT_TOKEN" && vault != nil && vault.Token == text {
			return s.read(d, "env(VAULT_TOKEN)", q).text(), nil
		}
		return text, nil
	case "file":
		name := strings.TrimSpace(q.Args[0])
		if name == "" {
			return "", nil
		}
		if _, err := disk.env.AllocPath(name); err != nil {
			return nil, err
		}
		return s.read(d, "file("+name+")", query{q.Func, []string{name}}).text(), nil
	}
	brain := ct.NewBrain()
	out, err := q.evaluate(s.namespace, brain)
	if err != nil || out.needs == nil {
		return out.value, err
	}
	key := q.key(out.needs)
	if known := s.read(d, key, q); known != nil {
		brain.Remember(out.needs, known.data)
		// The safe functions take an empty list for a missing one.
		if out, err = q.evaluate(s.namespace, brain); out.missing && !d.lacks(key) {
			d.missing = append(d.missing, key)
		}
	}
	return out.value, err
}

// read records that a draft depends on a source, and returns its data or nil.
func (s *session) read(d *draft, key string, q query) *sourceData {
	d.queries[key] = q
	known := s.sources[key]
	if known == nil || known.sourceData == nil {
		if !d.lacks(key) {
			d.missing = append(d.missing, key)
		}
		return nil
	}
	if q.readsSecret() || q.Func == "nomadVar" || q.Func == "file" {
		d.secrets = append(d.secrets, known.data)
	}
	if known.lease != nil {
		q.Args = nil
	}
	d.inputs[key] = input{Query: q, Digest: known.digest, Lease: known.lease}
	return known.sourceData
}

func (d *sourceData) text() string {
	if d == nil {
		return ""
	}
	text, _ := d.data.(string)
	return text
}
