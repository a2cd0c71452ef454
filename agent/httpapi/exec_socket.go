package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
)

const (
	maxExecFrameBytes = 1 << 20
	// execHeartbeat keeps proxies from closing a quiet session, and finds a caller that has gone.
	execHeartbeat        = 10 * time.Second
	execHandshakeTimeout = 10 * time.Second
	// execLinger is how long a caller has to read the last output.
	execLinger = 10 * time.Minute
	// maxCloseReasonBytes is what the protocol has room for.
	maxCloseReasonBytes = 123
)

// execSocket carries one command's input and output, in the api module's frames.
type execSocket struct {
	conn *websocket.Conn
	// ctx ends, through hangUp, when the connection is of no more use.
	ctx    context.Context
	hangUp context.CancelFunc
}

// accept refuses another site's page, and answers its own errors. Agents that pass
// the request on keep the Host that it compares the Origin with.
func (s *execSocket) accept(w http.ResponseWriter, r *http.Request) (err error) {
	if s.conn, err = websocket.Accept(w, r, nil); err != nil {
		return err
	}
	s.conn.SetReadLimit(maxExecFrameBytes)
	s.ctx, s.hangUp = context.WithCancel(context.WithoutCancel(r.Context()))
	return nil
}

// end follows accept, with the request's error.
func (s *execSocket) end(err error) {
	if s.conn == nil {
		return
	}
	if err != nil {
		s.fail(websocket.StatusInternalError, err)
	}
	s.hangUp()
	_ = s.conn.CloseNow()
}

// run ends the command early if lapsed ends.
func (s *execSocket) run(lapsed context.Context, tty bool, args []string, run func(context.Context, *driver.Command) (int, error)) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(lapsed, cancel)()
	stdin, typed := io.Pipe()
	sizes := make(chan driver.TerminalSize, 1)
	go s.receive(typed, sizes)
	go s.beat()
	code, err := run(ctx, &driver.Command{
		Args: args, TTY: tty, Resize: sizes, Stdin: stdin, Stdout: execOutput{s, false}, Stderr: execOutput{s, true},
	})
	stdin.Close()
	if err = cmp.Or(context.Cause(lapsed), err); err == nil {
		s.finish(code)
	}
	return err
}

// readHandshake takes the message in which a browser sends its token.
func (s *execSocket) readHandshake() (secret string, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, execHandshakeTimeout)
	defer cancel()
	var hello struct {
		Version int
		Secret  string `json:"auth_token"`
	}
	if !s.read(ctx, &hello) {
		return "", errors.New("the handshake did not arrive")
	}
	if hello.Version != 1 {
		err = fmt.Errorf("the handshake has version %d, and this agent knows version 1", hello.Version)
		s.fail(websocket.StatusPolicyViolation, err)
	}
	return hello.Secret, err
}

func (s *execSocket) read(ctx context.Context, frame any) bool {
	_, message, err := s.conn.Read(ctx)
	if err != nil {
		return false
	}
	if err = json.Unmarshal(message, frame); err != nil {
		s.fail(websocket.StatusInvalidFramePayloadData, fmt.Errorf("invalid frame: %w", err))
	}
	return err == nil
}

func (s *execSocket) receive(stdin io.WriteCloser, sizes chan driver.TerminalSize) {
	defer s.hangUp()
	for {
		var frame api.ExecStreamingInput
		if !s.read(s.ctx, &frame) {
			return
		}
		if size := frame.TTYSize; size != nil {
			// Only the newest size matters.
			select {
			case <-sizes:
			default:
			}
			sizes <- driver.TerminalSize{Height: characters(size.Height), Width: characters(size.Width)}
		}
		if frame.Stdin != nil && len(frame.Stdin.Data) > 0 {
			// Input that comes after the command's end is dropped.
			_, _ = stdin.Write(frame.Stdin.Data)
		}
		if frame.Stdin != nil && frame.Stdin.Close {
			stdin.Close()
		}
	}
}

func characters(n int) uint16 { return uint16(min(max(n, 0), math.MaxUint16)) }

func (s *execSocket) beat() {
	for s.ctx.Err() == nil {
		select {
		case <-s.ctx.Done():
		case <-time.After(execHeartbeat):
			_ = s.send(api.ExecStreamingOutput{})
		}
	}
}

func (s *execSocket) send(frame api.ExecStreamingOutput) error {
	err := wsjson.Write(s.ctx, s.conn, frame)
	if err != nil {
		s.hangUp()
	}
	return err
}

// finish ignores errors, which mean that the caller has gone.
func (s *execSocket) finish(code int) {
	closed := &api.ExecStreamingIOOperation{Close: true}
	_ = s.send(api.ExecStreamingOutput{Stdout: closed})
	_ = s.send(api.ExecStreamingOutput{Stderr: closed})
	_ = s.send(api.ExecStreamingOutput{Exited: true, Result: &api.ExecStreamingExitResult{ExitCode: code}})
	// Closing under a slow caller that still sends would reset the connection,
	// and lose output. Its answer to a ping shows that it has read everything.
	ctx, cancel := context.WithTimeout(s.ctx, execLinger)
	defer cancel()
	_ = s.conn.Ping(ctx)
	_ = s.conn.Close(websocket.StatusNormalClosure, "")
}

func (s *execSocket) fail(status websocket.StatusCode, err error) {
	reason := err.Error()
	if len(reason) > maxCloseReasonBytes {
		_, _ = fmt.Fprintf(execOutput{s, true}, "%s\r\n", reason)
		reason = reason[:maxCloseReasonBytes-len("...")] + "..."
	}
	_ = s.conn.Close(status, strings.ToValidUTF8(reason, ""))
}

type execOutput struct {
	socket *execSocket
	stderr bool
}

func (o execOutput) Write(p []byte) (int, error) {
	frame := api.ExecStreamingOutput{Stdout: &api.ExecStreamingIOOperation{Data: p}}
	if o.stderr {
		frame = api.ExecStreamingOutput{Stderr: frame.Stdout}
	}
	if err := o.socket.send(frame); err != nil {
		return 0, err
	}
	return len(p), nil
}
