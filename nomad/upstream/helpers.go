package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/internal/retry"
)

// helperKind is the first argument of a helper process.
type helperKind string

const (
	logmonKind   helperKind = "logmon"
	executorKind helperKind = "executor"
)

// helperAddress is how state.db names a helper. Both parts may be stale.
type helperAddress struct {
	PID    int
	Socket string
}

// taskHelpers implements handover.Helpers. A helper that the task never had is zero.
type taskHelpers struct {
	logmon, executor, dockerLogger helperAddress
}

func (h *taskHelpers) Executor() (found handover.Executor) {
	if process := findHelper(executorKind, h.executor); process != nil {
		process.release()
		found.PID, found.Socket = process.PID, process.Socket
	}
	if process := findHelper(logmonKind, h.logmon); process != nil {
		process.release()
		found.Logmon = process.PID
	}
	return found
}

func (h *taskHelpers) StopLogging(ctx context.Context) error {
	// What it has read and not passed on is still in Docker's log.
	if err := endHelper(ctx, dockerLoggerKind, h.dockerLogger); err != nil {
		return err
	}
	return stopLogmon(ctx, h.logmon)
}

func (h *taskHelpers) End(ctx context.Context) error {
	return errors.Join(endHelper(ctx, dockerLoggerKind, h.dockerLogger), endHelper(ctx, logmonKind, h.logmon))
}

// flushPause is many times the 100 ms after which logmon writes out its buffer by itself.
const flushPause = 2 * time.Second

// stopLogmon ends logmon too, so that nothing can make it write to a log file again.
func stopLogmon(ctx context.Context, at helperAddress) error {
	process := findHelper(logmonKind, at)
	if process == nil {
		return nil
	}
	defer process.release()
	// 1.7 dies of SIGPIPE at the warning that precedes its last write, if nobody reads its stderr.
	defer process.holdStderr()()
	// Stop closes the log files even under a copy that is in progress, whose lines are then lost.
	defer process.cutOffFIFOs()()

	_, err := callHelper(ctx, at.Socket, "/hashicorp.nomad.client.logmon.proto.LogMon/Stop")
	// It may have been stopping already, or its socket deleted. What it has read still reaches the files.
	for waited := time.Duration(0); waited < flushPause && process.hasLogsOpen(); waited += flushPause / 100 {
		if !retry.Sleep(ctx, flushPause/100) {
			return fmt.Errorf("stopping upstream's logmon (PID %d): %w", at.PID, errors.Join(err, ctx.Err()))
		}
	}
	return process.end(ctx)
}

// endHelper kills a helper, and removes its socket.
func endHelper(ctx context.Context, kind helperKind, at helperAddress) error {
	process := findHelper(kind, at)
	if process == nil {
		return removeDeadSocket(at.Socket)
	}
	defer process.release()
	return process.end(ctx)
}

// callHelper calls a method that takes no argument, and returns the answer in protobuf's encoding.
func callHelper(ctx context.Context, socket, method string) ([]byte, error) {
	conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var answer emptypb.Empty
	err = conn.Invoke(ctx, method, &emptypb.Empty{}, &answer)
	return answer.ProtoReflect().GetUnknown(), err
}
