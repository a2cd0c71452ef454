package httpapi

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/drover/drover/model"
)

// minGzipBytes is about where compressing starts to save a packet.
const minGzipBytes = 4096

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed)
	return w
}}

// statusError is an error with its HTTP status.
type statusError struct {
	error
	status int
}

func (e *statusError) Unwrap() error { return e.error }

func statusErrorf(status int, format string, args ...any) error {
	return &statusError{fmt.Errorf(format, args...), status}
}

func badRequest(format string, args ...any) error {
	return statusErrorf(http.StatusBadRequest, format, args...)
}

func notFound(format string, args ...any) error {
	return &statusError{model.NotFound.Errorf(format, args...), http.StatusNotFound}
}

// statusOf follows upstream, where a write that the servers refuse is a 500
// unless its route says otherwise.
func statusOf(err error) int {
	if known, ok := errors.AsType[*statusError](err); ok {
		return known.status
	}
	if model.KindOf(err) == model.Denied {
		return http.StatusForbidden
	}
	return http.StatusInternalServerError
}

// blameCaller is for the routes on which upstream answers 400 and 404.
func blameCaller(err error) error {
	switch model.KindOf(err) {
	case model.Invalid:
		return &statusError{err, http.StatusBadRequest}
	case model.NotFound:
		return &statusError{err, http.StatusNotFound}
	}
	return err
}

// withStatus is a JSON answer whose status is not 200.
type withStatus struct {
	status int
	body   any
}

// handle is the only way to a route's handler.
func (r *request) handle() (value any, err error) {
	if err = r.authorize(); err == nil {
		value, err = r.route.handle(r)
	}
	if r.socket != nil {
		r.socket.end(err)
		return nil, nil
	}
	if r.streaming {
		err = cmp.Or(r.lapse(), err)
	}
	return value, err
}

// answer runs the route's handler here.
func (r *request) answer() error {
	value, err := r.handle()
	if err != nil || value == nil {
		return err
	}
	status := http.StatusOK
	if special, ok := value.(withStatus); ok {
		status, value = special.status, special.body
	}
	var body []byte
	if r.flag("pretty") {
		body, err = json.MarshalIndent(value, "", "    ")
		body = append(body, '\n')
	} else {
		body, err = json.Marshal(value)
	}
	if err != nil {
		return err
	}
	r.send(status, "application/json", body)
	return nil
}

func (r *request) fail(err error) {
	if r.streaming {
		// Only a broken connection can now tell the caller that something is missing.
		panic(http.ErrAbortHandler)
	}
	r.w.Header().Set("X-Content-Type-Options", "nosniff")
	r.send(statusOf(err), "text/plain; charset=utf-8", []byte(err.Error()))
}

// send ignores write errors, which mean that the caller has gone.
func (r *request) send(status int, contentType string, body []byte) {
	header := r.w.Header()
	header.Set("Content-Type", contentType)
	header.Add("Vary", "Accept-Encoding")
	if len(body) < minGzipBytes || !acceptsGzip(r.raw.Header.Get("Accept-Encoding")) {
		header.Set("Content-Length", strconv.Itoa(len(body)))
		r.w.WriteHeader(status)
		_, _ = r.w.Write(body)
		return
	}
	header.Set("Content-Encoding", "gzip")
	r.w.WriteHeader(status)
	compressor := gzipWriters.Get().(*gzip.Writer)
	compressor.Reset(r.w)
	_, _ = compressor.Write(body)
	_ = compressor.Close()
	gzipWriters.Put(compressor)
}

func acceptsGzip(header string) bool {
	for offer := range strings.SplitSeq(header, ",") {
		if name, weight, _ := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q="); name == "gzip" {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}

func (r *request) setIndex(index uint64) {
	r.w.Header().Set("X-Nomad-Index", strconv.FormatUint(index, 10))
}

// written is the answer to a write, or a part of it.
type written struct{ Index uint64 }

// evaluated is the part of an answer that names the evaluation of a write.
type evaluated struct {
	written
	EvalID          string
	EvalCreateIndex uint64
}

func (r *request) wrote(outcome model.Outcome) evaluated {
	r.setIndex(outcome.Index)
	answer := evaluated{written: written{outcome.Index}, EvalID: outcome.EvalID()}
	if answer.EvalID != "" {
		answer.EvalCreateIndex = outcome.Index
	}
	return answer
}

// indexOnly answers a write with its index, and an empty body.
func (r *request) indexOnly(outcome model.Outcome, err error) (any, error) {
	if err == nil {
		r.setIndex(outcome.Index)
	}
	return nil, err
}

// startStream is for a handler that is about to write its own response.
func (r *request) startStream(contentType string) {
	if !r.streaming {
		r.streaming = true
		r.holdToToken()
		r.w.Header().Set("Content-Type", contentType)
		r.w.Header().Set("X-Content-Type-Options", "nosniff")
	}
}
