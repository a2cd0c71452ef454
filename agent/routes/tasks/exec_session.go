package tasks

import (
	"cmp"
	"context"
	"io"
	"math"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/internal/retry"
)

// execHeartbeat keeps proxies from closing a quiet session, and detects a caller that has gone.
const execHeartbeat = 10 * time.Second

// runSession connects a command to a websocket. It ends the command early if authorized ends.
func runSession(authorized context.Context, s *httpapi.Socket, tty bool, args []string, run func(context.Context, *driver.Command) (int, error)) error {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	defer context.AfterFunc(authorized, cancel)()
	stdin, typed := io.Pipe()
	sizes := make(chan driver.TerminalSize, 1)
	go receiveInput(s, typed, sizes)
	go sendHeartbeats(s)
	code, err := run(ctx, &driver.Command{
		Args: args, TTY: tty, Resize: sizes, Stdin: stdin, Stdout: s.Stdout(), Stderr: s.Stderr(),
	})
	stdin.Close()
	if err = cmp.Or(context.Cause(authorized), err); err == nil {
		s.Finish(code)
	}
	return err
}

func receiveInput(s *httpapi.Socket, stdin io.WriteCloser, sizes chan driver.TerminalSize) {
	defer s.Cancel()
	for {
		var frame api.ExecStreamingInput
		if !s.Read(&frame) {
			return
		}
		if size := frame.TTYSize; size != nil {
			// Only the newest size matters.
			select {
			case <-sizes:
			default:
			}
			sizes <- driver.TerminalSize{Height: clampSize(size.Height), Width: clampSize(size.Width)}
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

func clampSize(n int) uint16 { return uint16(min(max(n, 0), math.MaxUint16)) }

func sendHeartbeats(s *httpapi.Socket) {
	for retry.Sleep(s.Context(), execHeartbeat) {
		_ = s.Send(api.ExecStreamingOutput{})
	}
}
