package httpapi

import (
	"context"
	"encoding/json"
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

func serveExecSocket(w http.ResponseWriter, r *http.Request, handshake, tty bool, args []string, run func(context.Context, *driver.Command) (int, error)) {
	// Accept refuses another site's page, and answers its own errors. Agents
	// that pass the request on keep the Host that it compares the Origin with.
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxExecFrameBytes)
	s := &execSocket{conn: conn}
	s.ctx, s.hangUp = context.WithCancel(context.WithoutCancel(r.Context()))
	defer s.hangUp()
	if handshake && !s.readHandshake() {
		return
	}

	stdin, typed := io.Pipe()
	sizes := make(chan driver.TerminalSize, 1)
	go s.receive(typed, sizes)
	go s.beat()
	code, err := run(s.ctx, &driver.Command{
		Args: args, TTY: tty, Resize: sizes, Stdin: stdin, Stdout: execOutput{s, false}, Stderr: execOutput{s, true},
	})
	stdin.Close()
	if err != nil {
		s.fail(websocket.StatusInternalError, err)
	} else {
		s.finish(code)
	}
}

// readHandshake takes the message in which a browser sends its token, since it cannot set a header.
func (s *execSocket) readHandshake() bool {
	ctx, cancel := context.WithTimeout(s.ctx, execHandshakeTimeout)
	defer cancel()
	var hello struct{ Version int }
	if !s.read(ctx, &hello) {
		return false
	}
	if hello.Version != 1 {
		s.fail(websocket.StatusPolicyViolation, fmt.Errorf("the handshake has version %d, and this agent knows version 1", hello.Version))
	}
	return hello.Version == 1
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
