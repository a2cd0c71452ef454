package jobspec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/hashicorp/nomad/api"
)

// envelope wraps the job in a registration request, and in "job run -output".
type envelope struct{ Job *api.Job }

func parseAPIJSON(text []byte, opts Options) (*Result, error) {
	if len(opts.Vars) > 0 || len(opts.VarFiles) > 0 || opts.VarText != "" {
		return nil, errors.New("cannot use variables with JSON files")
	}
	at := func(offset int) position { return locate(opts.Filename, text, offset) }
	if offset := findJSONOverLimit(text); offset >= 0 {
		return nil, fmt.Errorf("%s: %w", at(offset), errJSONOverLimit)
	}

	var wrapped envelope
	shape := reflect.TypeFor[envelope]()
	err := json.Unmarshal(text, &wrapped)
	if err == nil && wrapped.Job == nil {
		shape = reflect.TypeFor[api.Job]()
		err = json.Unmarshal(text, &wrapped.Job)
	}
	if err != nil {
		return nil, explainJSONError(err, at)
	}
	if wrapped.Job == nil {
		return nil, fmt.Errorf("%s: the file holds null, not a job", at(0))
	}

	var problems report
	err = walkJSON(text, shape, func(m member) {
		switch {
		case m.typ == nil:
			problems.warn(at(m.start), "the unknown field %q is ignored", m.name)
		case m.null && m.parent.Kind() != reflect.Struct && m.typ.Kind() == reflect.Pointer && !problems.stopped:
			problems.fail(at(m.start).hclRange(), "Unexpected null", "A %s object belongs here.", m.typ.Elem().Name())
		}
	})
	if err != nil {
		return nil, explainJSONError(err, at)
	}
	if problems.failed() {
		return nil, problems.err()
	}
	submission := &api.JobSubmission{Source: string(text), Format: "json"}
	return &Result{Job: wrapped.Job, Submission: submission, Warnings: problems.warnings}, nil
}

func explainJSONError(err error, at func(offset int) position) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s: invalid JSON: %w", at(int(syntax.Offset)-1), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		where := at(int(mismatch.Offset) - 1)
		switch {
		case mismatch.Field == "":
			return fmt.Errorf("%s: a job is a JSON object, but the file holds a JSON %s", where, mismatch.Value)
		case mismatch.Type.String() == "time.Duration":
			return fmt.Errorf("%s: %s must be a whole number of nanoseconds, not a JSON %s", where, mismatch.Field, mismatch.Value)
		}
		return fmt.Errorf("%s: %s must be of type %s, not a JSON %s", where, mismatch.Field, mismatch.Type, mismatch.Value)
	}
	return fmt.Errorf("%s: invalid job: %w", at(0), err)
}

// newerFields are in the api module, but not in the release of upstream that
// Drover matches. None is the first of its struct.
var newerFields = map[reflect.Type]string{
	reflect.TypeFor[api.TaskGroup]():        "MaxRunDuration",
	reflect.TypeFor[api.ChangeScript]():     "RunOnFirstRender",
	reflect.TypeFor[api.WorkloadIdentity](): "ExtraClaims",
}

// MarshalOutput returns the document that "job run -output" prints, without
// the final newline.
func MarshalOutput(job *api.Job) ([]byte, error) {
	full, err := json.Marshal(envelope{job})
	if err != nil {
		return nil, err
	}

	var kept []byte
	copied := 0
	err = walkJSON(full, reflect.TypeFor[envelope](), func(m member) {
		if name, ok := newerFields[m.parent]; ok && m.null && name == m.name {
			kept = append(kept, full[copied:m.start-len(",")]...)
			copied = m.end
		}
	})
	if err != nil {
		return nil, err
	}

	var out bytes.Buffer
	err = json.Indent(&out, append(kept, full[copied:]...), "", "    ")
	return out.Bytes(), err
}
