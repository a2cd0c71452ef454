package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/internal/retry"
)

const (
	dialTimeout       = 30 * time.Second
	heartbeatInterval = 10 * time.Second
	inputBufferBytes  = 32 << 10
	// maxFrameBytes bounds a frame from the agent, whose frames are far smaller.
	maxFrameBytes = 16 << 20
)

// A session is the websocket of one remote command. It connects to the agent, which
// forwards it; the api module's client would first try to dial the node.
type session struct {
	conn *websocket.Conn
	ctx  context.Context
	end  context.CancelCauseFunc
}

// agentTransport sends requests with the API client's TLS settings or unix socket.
type agentTransport struct{ client *api.Client }

func (t agentTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.client.Raw().Do(r)
}

func dial(c *cli.Call, path string) (*session, error) {
	target, err := c.AgentURL(path)
	if err != nil {
		return nil, err
	}
	credentials := &http.Request{Header: http.Header{}}
	if c.Config.SecretID != "" {
		credentials.Header.Set("X-Nomad-Token", c.Config.SecretID)
	}
	if auth := c.Config.HttpAuth; auth != nil {
		credentials.SetBasicAuth(auth.Username, auth.Password)
	}
	ctx, cancel := context.WithTimeout(c.Ctx, dialTimeout)
	defer cancel()
	//nolint:bodyclose // Dial closes it
	conn, response, err := websocket.Dial(ctx, target.String(), &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: agentTransport{c.Client}}, HTTPHeader: credentials.Header,
	})
	if err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		reason, _ := io.ReadAll(response.Body)
		return nil, cli.Failf("Unexpected response code: %d (%s)", response.StatusCode, strings.TrimSpace(string(reason)))
	} else if err != nil {
		return nil, err
	}
	conn.SetReadLimit(maxFrameBytes)
	s := &session{conn: conn}
	s.ctx, s.end = context.WithCancelCause(c.Ctx)
	return s, nil
}

func (s *session) close() {
	s.end(nil)
	_ = s.conn.CloseNow()
}

// send reports whether the frame was written. A failure does not end the session, since
// run may still receive the exit code.
func (s *session) send(frame api.ExecStreamingInput) bool {
	return wsjson.Write(s.ctx, s.conn, frame) == nil
}

// run returns the command's exit code, once all its output is written.
func (s *session) run(stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	go s.sendInput(stdin)
	go s.sendHeartbeats()
	for {
		var frame api.ExecStreamingOutput
		err := wsjson.Read(s.ctx, s.conn, &frame)
		switch {
		case err != nil:
			return 0, s.readError(err)
		case frame.Stdout != nil:
			_, err = stdout.Write(frame.Stdout.Data)
		case frame.Stderr != nil:
			_, err = stderr.Write(frame.Stderr.Data)
		case frame.Exited && frame.Result != nil:
			return frame.Result.ExitCode, nil
		}
		if err != nil {
			return 0, fmt.Errorf("writing the command's output: %w", err)
		}
	}
}

func (s *session) readError(err error) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if closed, ok := errors.AsType[websocket.CloseError](err); ok && closed.Reason != "" {
		return errors.New(closed.Reason)
	}
	return fmt.Errorf("the connection ended before the command did: %w", err)
}

func (s *session) sendInput(stdin io.Reader) {
	for buffer := make([]byte, inputBufferBytes); ; {
		n, err := stdin.Read(buffer)
		switch {
		case n > 0 && !s.send(api.ExecStreamingInput{Stdin: &api.ExecStreamingIOOperation{Data: buffer[:n]}}):
			return
		case errors.Is(err, io.EOF):
			s.send(api.ExecStreamingInput{Stdin: &api.ExecStreamingIOOperation{Close: true}})
			return
		case err != nil:
			s.end(fmt.Errorf("reading standard input: %w", err))
			return
		}
	}
}

func (s *session) sendHeartbeats() {
	for retry.Sleep(s.ctx, heartbeatInterval) {
		s.send(api.ExecStreamingInput{})
	}
}
