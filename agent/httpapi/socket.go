package httpapi

import (
	"context"
	"encoding/json"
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
	maxFrameBytes    = 1 << 20
	handshakeTimeout = 10 * time.Second
	// lingerTimeout is how long a caller has to read the last output.
	lingerTimeout = 10 * time.Minute
	// maxCloseReasonBytes is what the protocol has room for.
	maxCloseReasonBytes = 123
)

// Socket is a websocket that carries a command's input and output, in the api
// module's frames. It belongs to the framework because a browser, which cannot set
// a header on a websocket, sends its token in the first message.
type Socket struct {
	conn   *websocket.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

// Socket upgrades the request to a websocket, unless reading the token has done so.
func (r *Request) Socket() (_ *Socket, err error) {
	if r.socket == nil {
		_, err = openSocket(r)
	}
	return r.socket, err
}

// openSocket sets r.socket. With ?ws_handshake it returns the token in the first message.
func openSocket(r *Request) (secret string, err error) {
	handshake, err := r.ParseBool("ws_handshake")
	if err != nil {
		return "", err
	}
	if !strings.EqualFold(r.Raw.Header.Get("Upgrade"), "websocket") {
		return "", BadRequest("this route needs a websocket connection")
	}
	r.socket = new(Socket)
	if err := r.socket.accept(r.Writer, r.Raw); err != nil || !handshake {
		return "", err
	}
	return r.socket.readHandshake()
}

// Context ends when the connection has failed or is closed.
func (s *Socket) Context() context.Context { return s.ctx }

// Cancel ends Context.
func (s *Socket) Cancel() { s.cancel() }

// Read decodes the next frame. It returns false once there will be no more.
func (s *Socket) Read(frame *api.ExecStreamingInput) bool { return s.read(s.ctx, frame) }

// Stdout sends each write as a frame of standard output.
func (s *Socket) Stdout() io.Writer { return socketOutput{s, false} }

// Stderr sends each write as a frame of standard error.
func (s *Socket) Stderr() io.Writer { return socketOutput{s, true} }

// accept upgrades the connection, and writes its own error responses. It refuses an
// Origin that differs from the Host, which forwarding agents leave unchanged.
func (s *Socket) accept(w http.ResponseWriter, r *http.Request) (err error) {
	if s.conn, err = websocket.Accept(w, r, nil); err != nil {
		return err
	}
	s.conn.SetReadLimit(maxFrameBytes)
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(r.Context()))
	return nil
}

// end closes the socket, reporting the request's error if there is one.
func (s *Socket) end(err error) {
	if s.conn == nil {
		return
	}
	if err != nil {
		s.fail(websocket.StatusInternalError, err)
	}
	s.cancel()
	_ = s.conn.CloseNow()
}

// readHandshake takes the message in which a browser sends its token.
func (s *Socket) readHandshake() (secret string, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, handshakeTimeout)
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

func (s *Socket) read(ctx context.Context, frame any) bool {
	_, message, err := s.conn.Read(ctx)
	if err != nil {
		return false
	}
	if err = json.Unmarshal(message, frame); err != nil {
		s.fail(websocket.StatusInvalidFramePayloadData, fmt.Errorf("invalid frame: %w", err))
	}
	return err == nil
}

// Send writes one frame. A failure cancels the socket.
func (s *Socket) Send(frame api.ExecStreamingOutput) error {
	err := wsjson.Write(s.ctx, s.conn, frame)
	if err != nil {
		s.cancel()
	}
	return err
}

// Finish reports the exit code and closes the socket. It ignores errors, which
// mean that the caller has gone.
func (s *Socket) Finish(code int) {
	closed := &api.ExecStreamingIOOperation{Close: true}
	_ = s.Send(api.ExecStreamingOutput{Stdout: closed})
	_ = s.Send(api.ExecStreamingOutput{Stderr: closed})
	_ = s.Send(api.ExecStreamingOutput{Exited: true, Result: &api.ExecStreamingExitResult{ExitCode: code}})
	// Closing under a slow caller that still sends would reset the connection,
	// And lose output. Its answer to a ping shows that it has read everything.
	ctx, cancel := context.WithTimeout(s.ctx, lingerTimeout)
	defer cancel()
	_ = s.conn.Ping(ctx)
	_ = s.conn.Close(websocket.StatusNormalClosure, "")
}

func (s *Socket) fail(status websocket.StatusCode, err error) {
	reason := err.Error()
	if len(reason) > maxCloseReasonBytes {
		_, _ = fmt.Fprintf(socketOutput{s, true}, "%s\r\n", reason)
		reason = reason[:maxCloseReasonBytes-len("...")] + "..."
	}
	_ = s.conn.Close(status, strings.ToValidUTF8(reason, ""))
}

type socketOutput struct {
	socket *Socket
	stderr bool
}

func (o socketOutput) Write(p []byte) (int, error) {
	frame := api.ExecStreamingOutput{Stdout: &api.ExecStreamingIOOperation{Data: p}}
	if o.stderr {
		frame = api.ExecStreamingOutput{Stderr: frame.Stdout}
	}
	if err := o.socket.Send(frame); err != nil {
		return 0, err
	}
	return len(p), nil
}
