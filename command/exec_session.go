package command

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
)

const (
	execDialTimeout = 30 * time.Second
	execHeartbeat   = 10 * time.Second
	execInputBytes  = 32 << 10
	// execFrameBytes bounds a frame from the agent, whose frames are far smaller.
	execFrameBytes = 16 << 20
)

// An execSession is the websocket of one remote command. It goes to the agent,
// which forwards it; the api module's own would first try to dial the node.
type execSession struct {
	conn *websocket.Conn
	ctx  context.Context
	end  context.CancelCauseFunc
}

// agentTransport sends requests with the API client's TLS settings or unix socket.
type agentTransport struct{ client *api.Client }

func (t agentTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.client.Raw().Do(r)
}

func (c *call) dialExec(path string) (*execSession, error) {
	target, err := new(operatorAPI).target(c, path)
	if err != nil {
		return nil, err
	}
	credentials := &http.Request{Header: http.Header{}}
	if c.config.SecretID != "" {
		credentials.Header.Set("X-Nomad-Token", c.config.SecretID)
	}
	if auth := c.config.HttpAuth; auth != nil {
		credentials.SetBasicAuth(auth.Username, auth.Password)
	}
	ctx, cancel := context.WithTimeout(c.ctx, execDialTimeout)
	defer cancel()
	//nolint:bodyclose // Dial closes it
	conn, response, err := websocket.Dial(ctx, target.String(), &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: agentTransport{c.client}}, HTTPHeader: credentials.Header,
	})
	if err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		reason, _ := io.ReadAll(response.Body)
		return nil, failf("Unexpected response code: %d (%s)", response.StatusCode, strings.TrimSpace(string(reason)))
	} else if err != nil {
		return nil, err
	}
	conn.SetReadLimit(execFrameBytes)
	s := &execSession{conn: conn}
	s.ctx, s.end = context.WithCancelCause(c.ctx)
	return s, nil
}

func (s *execSession) close() {
	s.end(nil)
	_ = s.conn.CloseNow()
}

// send leaves a broken connection for run to report: the exit code may still be on its way.
func (s *execSession) send(frame api.ExecStreamingInput) bool {
	return wsjson.Write(s.ctx, s.conn, frame) == nil
}

// run returns the command's exit code, once all its output is written.
func (s *execSession) run(stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	go s.sendInput(stdin)
	go s.beat()
	for {
		var frame api.ExecStreamingOutput
		err := wsjson.Read(s.ctx, s.conn, &frame)
		switch {
		case err != nil:
			return 0, s.explain(err)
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

func (s *execSession) explain(err error) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if closed, ok := errors.AsType[websocket.CloseError](err); ok && closed.Reason != "" {
		return errors.New(closed.Reason)
	}
	return fmt.Errorf("the connection ended before the command did: %w", err)
}

func (s *execSession) sendInput(stdin io.Reader) {
	for buffer := make([]byte, execInputBytes); ; {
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

func (s *execSession) beat() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(execHeartbeat):
			s.send(api.ExecStreamingInput{})
		}
	}
}
