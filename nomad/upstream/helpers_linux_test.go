package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/drover/drover/client/handover"
)

const playLogmonEnv = "DROVER_TEST_LOGMON"

func TestMain(m *testing.M) {
	if dir := os.Getenv(playLogmonEnv); dir != "" {
		panic(playLogmon(dir))
	}
	os.Exit(m.Run())
}

// playLogmon has a Stop that, like upstream's, gives up waiting for a copy that goes on.
func playLogmon(dir string) error {
	fifo, fifoErr := os.OpenFile(filepath.Join(dir, ".t.stdout.fifo"), os.O_RDWR, 0)
	log, logErr := os.Create(filepath.Join(dir, "t.stdout.0"))
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err := errors.Join(fifoErr, logErr, err); err != nil {
		return err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		for buffer := make([]byte, 4096); ; {
			n, err := fifo.Read(buffer)
			if err != nil {
				return
			}
			time.Sleep(time.Millisecond)
			_, _ = log.Write(buffer[:n])
		}
	}()
	fmt.Println("ready")
	return grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		select {
		case <-copied:
		case <-time.After(10 * time.Second):
		}
		fifo.Close()
		log.Close()
		return stream.SendMsg(new(emptypb.Empty))
	})).Serve(listener)
}

func startLogmon(t *testing.T) (dir string, at helperAddress) {
	dir, err := os.MkdirTemp("", "")
	must.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must.NoError(t, syscall.Mkfifo(filepath.Join(dir, ".t.stdout.fifo"), 0o600))
	cmd := exec.Command("/proc/self/exe", string(logmonKind))
	cmd.Env = append(os.Environ(), playLogmonEnv+"="+dir)
	stdout, err := cmd.StdoutPipe()
	must.NoError(t, err)
	must.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must.NoError(t, err)
	return dir, helperAddress{cmd.Process.Pid, filepath.Join(dir, "s")}
}

func TestLogmonStopsBetweenTwoReads(t *testing.T) {
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) > "2" || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("no process can be traced here")
	}
	dir, at := startLogmon(t)
	fifo, err := os.OpenFile(filepath.Join(dir, ".t.stdout.fifo"), os.O_RDWR, 0)
	must.NoError(t, err)
	defer fifo.Close()
	var want []byte
	for line := range 1_000_000 {
		want = append(strconv.AppendInt(want, int64(line), 10), '\n')
	}
	const underWay = 100_000
	_, err = fifo.Write(want[:underWay])
	must.NoError(t, err)
	go fifo.Write(want[underWay:]) //nolint:errcheck // What is missing fails the test.

	helpers := &taskHelpers{logmon: at}
	for range 2 {
		must.NoError(t, helpers.StopLogging(t.Context()))
		must.NoError(t, helpers.End(t.Context()))
	}
	must.FileNotExists(t, at.Socket)
	logged, err := os.ReadFile(filepath.Join(dir, "t.stdout.0"))
	must.NoError(t, err)
	must.Less(t, len(want), len(logged))
	rest := make([]byte, len(want)-len(logged))
	must.NoError(t, fifo.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadFull(fifo, rest)
	must.NoError(t, err)
	must.True(t, bytes.Equal(want, append(logged, rest...)))
}

func TestOnlyAVerifiedHelperIsEnded(t *testing.T) {
	dir, at := startLogmon(t)
	_, other := startLogmon(t)
	alive := func(at helperAddress) bool { return (&taskHelpers{logmon: at}).Executor().Logmon != 0 }
	for _, stale := range []helperAddress{{at.PID, other.Socket}, {os.Getpid(), at.Socket}, {}} {
		helpers := &taskHelpers{logmon: stale, executor: at}
		must.Eq(t, handover.Executor{}, helpers.Executor())
		must.NoError(t, helpers.StopLogging(t.Context()))
		must.NoError(t, helpers.End(t.Context()))
	}
	running := &handover.Task{Start: &handover.Start{Helpers: &taskHelpers{logmon: at}}}
	must.NoError(t, EndIdleHelpers(t.Context(), &handover.Node{Allocs: []*handover.Alloc{{Tasks: map[string]*handover.Task{"t": running}}}}, dir))
	must.True(t, alive(at) && alive(other))
	_, err := os.Stat(at.Socket)
	must.NoError(t, err)

	must.NoError(t, EndIdleHelpers(t.Context(), new(handover.Node), dir))
	must.True(t, !alive(at) && alive(other))
	must.FileNotExists(t, at.Socket)
}

func FuzzExit(f *testing.F) {
	// PID 5, code 137, signal 9, at second 7, for want of memory.
	killed := []byte{0x0a, 13, 0x08, 5, 0x10, 0x89, 1, 0x18, 9, 0x22, 2, 0x08, 7, 0x28, 1}
	exit, err := parseExit(killed)
	must.NoError(f, err)
	must.Eq(f, handover.Exit{Code: 137, Signal: 9, OOMKilled: true, Time: time.Unix(7, 0).UTC()}, exit)
	_, err = parseExit(nil)
	must.Error(f, err)
	f.Add(killed)
	f.Fuzz(func(_ *testing.T, answer []byte) { _, _ = parseExit(answer) })
}
