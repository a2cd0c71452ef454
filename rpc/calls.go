package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/drover/drover/model"
)

const (
	// maxCallBytes bounds the request of one call, and a client's reply to one.
	maxCallBytes   = 32 << 20
	maxReasonBytes = 256
)

// hopsKey holds how far the call being served has come, for one that passes it on.
type hopsKey struct{}

// reply is one JSON line of a response. A call has one; a stream has many.
type reply[T any] struct {
	Value *T           `json:",omitempty"`
	Error *model.Error `json:",omitempty"`
}

// Call makes a request that Handle answers at the other end.
func Call[Response any](ctx context.Context, peer http.RoundTripper, path string, request any) (*Response, error) {
	var response *Response
	err := stream(ctx, peer, path, request, func(value *Response) error {
		response = value
		return nil
	})
	if response == nil {
		return nil, err
	}
	return response, nil
}

// stream passes on each value of the response. It always returns an error.
func stream[Response any](ctx context.Context, peer http.RoundTripper, path string, request any, receive func(*Response) error) error {
	hops, _ := ctx.Value(hopsKey{}).(int)
	if hops >= maxHops {
		return model.ErrNoLeader
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://peer"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	httpRequest.Header.Set(hopsHeader, strconv.Itoa(hops+1))
	response, err := peer.RoundTrip(httpRequest)
	if err != nil {
		return fmt.Errorf("calling %s: %w", path, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		// The status is reason enough if the text cannot be read.
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes))
		return fmt.Errorf("calling %s: the peer answered %s: %q", path, response.Status, bytes.TrimSpace(reason))
	}
	if path == PathInvokeNode {
		// A client must not be able to fill a server's memory.
		response.Body = http.MaxBytesReader(nil, response.Body, maxCallBytes)
	}
	for decoder := json.NewDecoder(response.Body); ; {
		var next reply[Response]
		switch err := decoder.Decode(&next); {
		case err != nil:
			return fmt.Errorf("reading %s: %w", path, err)
		case next.Error != nil:
			return next.Error
		case next.Value == nil:
			return fmt.Errorf("reading %s: the reply is empty", path)
		}
		if err := receive(next.Value); err != nil {
			return err
		}
	}
}

// Handle serves Call.
func Handle[Request, Response any](serve func(context.Context, *Request) (*Response, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var response *Response
		request, err := readRequest[Request](w, r)
		if err == nil {
			response, err = serve(context.WithValue(r.Context(), hopsKey{}, hopsOf(r)), request)
		}
		if err == nil {
			err = json.NewEncoder(w).Encode(reply[Response]{Value: response})
		}
		if err != nil {
			writeError(w, err)
		}
	})
}

func readRequest[Request any](w http.ResponseWriter, r *http.Request) (*Request, error) {
	request := new(Request)
	// Reading to the end lets the server notice when the caller hangs up.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if err == nil {
		err = json.Unmarshal(body, request)
	}
	if err != nil {
		return nil, model.Invalid.Errorf("bad request to %s: %v", r.URL.Path, err)
	}
	return request, nil
}

func writeError(w io.Writer, err error) {
	// If this fails too, the caller has gone.
	_ = json.NewEncoder(w).Encode(reply[struct{}]{Error: &model.Error{Kind: model.KindOf(err), Message: err.Error()}})
}
