package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/measure"
	"github.com/drover/drover/internal/textfile"
)

const (
	// maxBodyBytes holds the largest job together with the largest job file.
	maxBodyBytes = 16 << 20
	// These bound memory: the two bytes of "{}" may decode to a struct of several hundred.
	maxBodyObjects = 100_000
	maxBodyValues  = 1_000_000
	maxBodyDepth   = 100
)

// harmlessFields may be sent although nothing reads them: tokens, an override
// for policies that Drover lacks, and what a response adds to an object.
var harmlessFields = []string{
	"authtoken", "consultoken", "hash", "policyoverride", "secretid", "vaulttoken", "waitingfor",
}

var errBodyTooLarge = StatusErrorf(http.StatusRequestEntityTooLarge, "the request body is larger than the limit of %d MiB", maxBodyBytes>>20)

// checkStatedLength refuses a large Content-Length before the request is forwarded. Forwarding
// would start the upload, and the 413 could be lost when that is cut off.
func checkStatedLength(r *Request) error {
	if r.Raw.ContentLength > maxBodyBytes && r.route.Path() != "/v1/operator/snapshot" {
		return errBodyTooLarge
	}
	return nil
}

// Body reads the whole body. The request can still be forwarded afterwards.
func (r *Request) Body() ([]byte, error) {
	if r.buffered != nil {
		return r.buffered, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(r.Writer, r.Raw.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errBodyTooLarge
	} else if err != nil {
		return nil, BadRequest("reading the request body: %v", err)
	}
	r.Raw = r.Raw.WithContext(r.Context())
	r.buffered, r.Raw.Body = body, io.NopCloser(bytes.NewReader(body))
	return body, nil
}

// asUTF8 decodes a body that starts with a byte order mark. Any other is
// returned as it is, for the JSON decoder to judge.
func asUTF8(body []byte) []byte {
	if len(body) > 0 && body[0] >= utf8.RuneSelf {
		if text, err := textfile.Decode(body); err == nil {
			return text
		}
	}
	return body
}

// JSONBody returns a body that is safe to decode. It may be empty.
func (r *Request) JSONBody() ([]byte, error) {
	body, err := r.Body()
	if err != nil {
		return nil, err
	}
	past := func(limit int, what string) error {
		return StatusErrorf(http.StatusRequestEntityTooLarge, "the request body has more than the limit of %d %s", limit, what)
	}
	body = asUTF8(body)
	switch shape := measure.JSON(body); {
	case shape.Depth > maxBodyDepth:
		return nil, past(maxBodyDepth, "levels of nesting")
	case shape.Objects > maxBodyObjects:
		return nil, past(maxBodyObjects, "objects")
	case shape.Values > maxBodyValues:
		return nil, past(maxBodyValues, "values")
	}
	return bytes.TrimSpace(body), nil
}

// WithBody wraps a handler that needs a JSON body.
func WithBody[T any](handle func(*Request, *T) (any, error)) HandlerFunc {
	return func(r *Request) (any, error) {
		body, err := r.Body()
		if err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(asUTF8(body))) == 0 {
			return nil, BadRequest("Request body is empty")
		}
		return WithOptionalBody(handle)(r)
	}
}

// WithOptionalBody wraps a handler whose JSON body may be left out.
func WithOptionalBody[T any](handle func(*Request, *T) (any, error)) HandlerFunc {
	return func(r *Request) (any, error) {
		body, err := r.JSONBody()
		if err != nil {
			return nil, err
		}
		in := new(T)
		if len(body) > 0 {
			if err := decode(body, in); err != nil {
				return nil, BadRequest("invalid request body: %v", err)
			}
		}
		if err := adoptScope(r, reflect.ValueOf(in).Elem()); err != nil {
			return nil, err
		}
		return handle(r, in)
	}
}

// adoptScope honours the region and namespace that many request types embed.
func adoptScope(r *Request, in reflect.Value) error {
	var region string
	for _, field := range in.Fields() {
		if !field.CanInterface() {
			continue
		}
		switch scope := field.Interface().(type) {
		case api.WriteRequest:
			region, r.BodyNamespace = scope.Region, scope.Namespace
		case api.QueryOptions:
			region, r.BodyNamespace = scope.Region, scope.Namespace
		}
	}
	if r.Param("region") != "" {
		return nil
	}
	return r.checkRegion(region)
}

// decode refuses a field that into lacks, unless it is empty or harmless.
func decode[T any](body []byte, into *T) error {
	strict := json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	if strict.Decode(into) == nil && strict.InputOffset() == int64(len(body)) {
		return nil
	}
	*into = *new(T)
	var document any
	if err := json.Unmarshal(body, into); err != nil {
		return err
	}
	if err := json.Unmarshal(body, &document); err != nil {
		return err
	}
	if path := unknownField(document, reflect.TypeFor[T]()); path != "" {
		return fmt.Errorf("unknown field %q", strings.TrimPrefix(path, "."))
	}
	return nil
}

func unknownField(document any, t reflect.Type) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if list, ok := document.([]any); ok && t.Kind() == reflect.Slice {
		for i, item := range list {
			if path := unknownField(item, t.Elem()); path != "" {
				return fmt.Sprintf("[%d]%s", i, path)
			}
		}
	}
	object, _ := document.(map[string]any)
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		member := memberType(t, name)
		if member == nil {
			if !isEmpty(object[name]) && !isHarmless(t, name, object[name]) {
				return "." + name
			}
		} else if path := unknownField(object[name], member); path != "" {
			return "." + name + path
		}
	}
	return ""
}

// isHarmless also takes what upstream's servers add to a service, so that a job as they show it can be submitted.
func isHarmless(t reflect.Type, name string, value any) bool {
	return slices.Contains(harmlessFields, strings.ToLower(name)) ||
		t == reflect.TypeFor[api.Service]() && name == "Namespace" && value == "default"
}

func memberType(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	members, known := structMembers.Load(t)
	if !known {
		members = membersOf(t)
		structMembers.Store(t, members)
	}
	return members.(map[string]reflect.Type)[strings.ToLower(name)]
}

// structMembers holds the result of membersOf for each type that was asked about.
var structMembers sync.Map

func membersOf(t reflect.Type) map[string]reflect.Type {
	members := map[string]reflect.Type{}
	for _, field := range slices.Backward(reflect.VisibleFields(t)) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() {
			members[strings.ToLower(cmp.Or(key, field.Name))] = field.Type
		}
	}
	return members
}

func isEmpty(document any) bool {
	switch v := reflect.ValueOf(document); v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Map, reflect.Slice:
		return v.Len() == 0
	default:
		return v.IsZero()
	}
}
