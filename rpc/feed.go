package rpc

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
)

// feedFrameBytes bounds what a feed writes at once. Yamux keeps a buffer of the largest frame for good.
const feedFrameBytes = 4096

// handleFeed serves a stream that every node holds open. It takes the
// connection over, so that net/http's buffers and goroutines are freed.
func handleFeed[Request, Response any](serve func(context.Context, *Request, func(*Response) error) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, err := readRequest[Request](w, r)
		var conn net.Conn
		if err == nil {
			conn, _, err = http.NewResponseController(w).Hijack()
		}
		if err != nil {
			writeError(w, err)
			return
		}
		ctx := context.WithValue(context.Background(), sessionKey{}, callerOf(r.Context()))
		ctx, cancel := context.WithCancel(context.WithValue(ctx, hopsKey{}, hopsOf(r)))
		go func() {
			defer cancel()
			// The caller sends no more, so this returns when it hangs up.
			_, _ = conn.Read(make([]byte, 1))
		}()
		server := r.Context().Value(http.ServerContextKey).(*http.Server)
		go feed(conn, server.ErrorLog, func(out io.Writer) error {
			defer cancel()
			encoder := json.NewEncoder(out)
			return serve(ctx, request, func(value *Response) error { return encoder.Encode(reply[Response]{Value: value}) })
		})
	})
}

// feed survives a panic, as net/http would have.
func feed(conn net.Conn, errorLog *log.Logger, serve func(io.Writer) error) {
	defer conn.Close()
	defer func() {
		if cause := recover(); cause != nil {
			errorLog.Printf("panic in a node's stream: %v\n%s", cause, debug.Stack())
		}
	}()
	_, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
	if err == nil {
		err = serve(chunkedWriter{conn})
	}
	if err != nil {
		writeError(conn, err)
	}
}

type chunkedWriter struct{ io.Writer }

func (w chunkedWriter) Write(p []byte) (written int, err error) {
	for frame := range slices.Chunk(p, feedFrameBytes) {
		n, err := w.Writer.Write(frame)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
