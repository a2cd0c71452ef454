package httpapi

import (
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

// httpError is an error with its HTTP status.
type httpError struct {
	error
	status int
}

func (e *httpError) Unwrap() error { return e.error }

// StatusError gives err an HTTP status.
func StatusError(status int, err error) error { return &httpError{err, status} }

// StatusErrorf formats an error with an HTTP status.
func StatusErrorf(status int, format string, args ...any) error {
	return &httpError{fmt.Errorf(format, args...), status}
}

// BadRequest is an error with the status 400.
func BadRequest(format string, args ...any) error {
	return StatusErrorf(http.StatusBadRequest, format, args...)
}

// NotFound is an error of the kind model.NotFound, with the status 404.
func NotFound(format string, args ...any) error {
	return &httpError{model.NotFound.Errorf(format, args...), http.StatusNotFound}
}

// statusOf follows upstream, where a write that the servers refuse is a 500
// unless its route says otherwise.
func statusOf(err error) int {
	if known, ok := errors.AsType[*httpError](err); ok {
		return known.status
	}
	if model.KindOf(err) == model.Denied {
		return http.StatusForbidden
	}
	return http.StatusInternalServerError
}

// AsClientError gives model.Invalid the status 400 and model.NotFound 404, which
// are otherwise 500. Routes use it where upstream answers so.
func AsClientError(err error) error {
	switch model.KindOf(err) {
	case model.Invalid:
		return &httpError{err, http.StatusBadRequest}
	case model.NotFound:
		return &httpError{err, http.StatusNotFound}
	}
	return err
}

// WithStatus is a handler's result for a JSON answer whose status is not 200.
func WithStatus(status int, body any) any { return statusResponse{status, body} }

type statusResponse struct {
	status int
	body   any
}

func sendJSON(r *Request, value any) (err error) {
	status := http.StatusOK
	if special, ok := value.(statusResponse); ok {
		status, value = special.status, special.body
	}
	var body []byte
	if r.Flag("pretty") {
		body, err = json.MarshalIndent(value, "", "    ")
		body = append(body, '\n')
	} else {
		body, err = json.Marshal(value)
	}
	if err != nil {
		return err
	}
	r.Send(status, "application/json", body)
	return nil
}

func sendError(r *Request, err error) {
	if r.streaming {
		// The status has been sent, so only a broken connection can tell the caller of the failure.
		panic(http.ErrAbortHandler)
	}
	r.Writer.Header().Set("X-Content-Type-Options", "nosniff")
	r.Send(statusOf(err), "text/plain; charset=utf-8", []byte(err.Error()))
}

// Send writes a whole response, and compresses a large one. It ignores write
// errors, which mean that the caller has gone.
func (r *Request) Send(status int, contentType string, body []byte) {
	header := r.Writer.Header()
	header.Set("Content-Type", contentType)
	header.Add("Vary", "Accept-Encoding")
	if len(body) < minGzipBytes || !acceptsGzip(r.Raw.Header.Get("Accept-Encoding")) {
		header.Set("Content-Length", strconv.Itoa(len(body)))
		r.Writer.WriteHeader(status)
		_, _ = r.Writer.Write(body)
		return
	}
	header.Set("Content-Encoding", "gzip")
	r.Writer.WriteHeader(status)
	compressor := gzipWriters.Get().(*gzip.Writer)
	compressor.Reset(r.Writer)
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

// SetIndex sets the X-Nomad-Index header.
func (r *Request) SetIndex(index uint64) {
	r.Writer.Header().Set("X-Nomad-Index", strconv.FormatUint(index, 10))
}

// Written is the answer to a write, or a part of it.
type Written struct{ Index uint64 }

// Evaluated is the part of an answer that names the evaluation of a write.
type Evaluated struct {
	Written
	EvalID          string
	EvalCreateIndex uint64
}

// Wrote sets the index header from a write's outcome, and returns the fields for its answer.
func (r *Request) Wrote(outcome model.Outcome) Evaluated {
	r.SetIndex(outcome.Index)
	answer := Evaluated{Written: Written{outcome.Index}, EvalID: outcome.EvalID()}
	if answer.EvalID != "" {
		answer.EvalCreateIndex = outcome.Index
	}
	return answer
}

// IndexOnly answers a write with its index, and an empty body.
func (r *Request) IndexOnly(outcome model.Outcome, err error) (any, error) {
	if err == nil {
		r.SetIndex(outcome.Index)
	}
	return nil, err
}

// StartStream must be called before a handler writes a streamed response. From then
// on an error breaks the connection, and the token is watched.
func (r *Request) StartStream(contentType string) {
	if !r.streaming {
		r.streaming = true
		r.WatchToken()
		r.Writer.Header().Set("Content-Type", contentType)
		r.Writer.Header().Set("X-Content-Type-Options", "nosniff")
	}
}
