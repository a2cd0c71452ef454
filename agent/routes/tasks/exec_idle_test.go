package tasks

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/rpc/rpctest"
)

func TestAnIdleSessionLastsAndIsNeverSilentForLong(t *testing.T) {
	quiet := func(ctx context.Context, command *driver.Command) (int, error) {
		if !retry.Sleep(ctx, time.Hour) {
			return 0, ctx.Err()
		}
		_, err := io.WriteString(command.Stdout, "late")
		return 7, err
	}
	route := httpapi.Get("exec", httpapi.ThisAgent, httpapi.Permission{Scope: httpapi.ScopeAnyone}, func(r *httpapi.Request) (any, error) {
		socket, err := r.Socket()
		if err != nil {
			return nil, err
		}
		return nil, runSession(context.Background(), socket, false, nil, quiet)
	})
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		server := &http.Server{Handler: httpapi.New(httpapi.Config{Routes: []httpapi.Route{route}, Logger: hclog.NewNullLogger()})}
		listener := network.Listen("agent:1")
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		dial := func(ctx context.Context, _, address string) (net.Conn, error) {
			return network.Dialer("user")(ctx, address)
		}
		//nolint:bodyclose // Dial closes it
		conn, _, err := websocket.Dial(t.Context(), "ws://agent:1/v1/exec", &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{DialContext: dial}}})
		must.NoError(t, err)
		defer func() { _ = conn.CloseNow() }()

		var printed string
		var frame api.ExecStreamingOutput
		for !frame.Exited {
			frame = api.ExecStreamingOutput{}
			began := time.Now()
			must.NoError(t, wsjson.Read(t.Context(), conn, &frame))
			must.Less(t, 30*time.Second, time.Since(began))
			if frame.Stdout != nil {
				printed += string(frame.Stdout.Data)
			}
		}
		must.Eq(t, "late", printed)
		must.Eq(t, 7, frame.Result.ExitCode)
	})
}
