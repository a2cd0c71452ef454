package template

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/drover/drover/internal/confine"
)

const (
	// maxBytes limits a template's text, its output and a file that it reads.
	maxBytes   = 16 << 20
	maxWorkers = 4
)

// limits hold for one execution.
type limits struct {
	CPU, Elapsed time.Duration
	Memory       int
}

var defaultLimits = limits{CPU: 10 * time.Second, Elapsed: 2 * time.Minute, Memory: 1 << 30}

// An executor runs a program. An error is the node's fault, not the template's.
type executor func(ctx context.Context, p program, answer func(query) reply) (renderResult, error)

// workers executes each program in a process of its own.
type workers struct {
	limits limits
	slots  chan struct{}
}

func newWorkers(l limits) *workers { return &workers{l, make(chan struct{}, maxWorkers)} }

func (w *workers) execute(ctx context.Context, p program, answer func(query) reply) (renderResult, error) {
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-ctx.Done():
		return renderResult{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, w.limits.Elapsed)
	defer cancel()
	stderr := new(prefixBuffer)
	worker, in, out, err := startWorker(ctx, stderr)
	if err != nil {
		return renderResult{}, fmt.Errorf("cannot start a process to render it: %w", err)
	}
	defer out.Close()
	made, err := exchange(gob.NewEncoder(in), gob.NewDecoder(out), workerRequest{p, w.limits}, answer)
	in.Close()
	ended := worker.Wait()
	state := worker.ProcessState
	switch {
	case err == nil:
		return made, nil
	case state != nil && state.UserTime()+state.SystemTime() > w.limits.CPU*3/4:
		return renderResult{Failure: fmt.Sprintf("it did not finish within the limit of %v of CPU time", w.limits.CPU)}, nil
	case stderr.has("stack overflow"):
		return renderResult{Failure: "it recurses without end"}, nil
	case stderr.has("out of memory"), stderr.has("cannot allocate memory"):
		return renderResult{Failure: fmt.Sprintf("it needs more than the limit of %d MiB of memory", w.limits.Memory>>20)}, nil
	case stderr.has("panic: "):
		return renderResult{Failure: "it made the template engine panic"}, nil
	case ctx.Err() != nil:
		return renderResult{}, fmt.Errorf("it did not finish within %v", w.limits.Elapsed)
	}
	return renderResult{}, fmt.Errorf("the process that renders it ended early: %w", cmp.Or(ended, err))
}

func startWorker(ctx context.Context, stderr io.Writer) (worker *exec.Cmd, in io.WriteCloser, out *os.File, err error) {
	binary, err := confine.OwnBinary()
	if err != nil {
		return nil, nil, nil, err
	}
	out, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer theirs.Close()
	worker = exec.CommandContext(ctx, binary)
	worker.Args, worker.Dir = []string{workerName, Mode}, "/"
	// PATH is for the functions plugin and sockaddr.
	worker.Env = []string{"PATH=" + os.Getenv("PATH"), "GOMAXPROCS=1"}
	worker.Stderr, worker.ExtraFiles, worker.WaitDelay = stderr, []*os.File{theirs}, time.Second
	worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	worker.Cancel = func() error { return syscall.Kill(-worker.Process.Pid, syscall.SIGKILL) }
	if in, err = worker.StdinPipe(); err == nil {
		err = worker.Start()
	}
	if err != nil {
		out.Close()
	}
	return worker, in, out, err
}

func exchange(to *gob.Encoder, from *gob.Decoder, first workerRequest, answer func(query) reply) (renderResult, error) {
	err := to.Encode(first)
	for err == nil {
		var heard message
		if err = from.Decode(&heard); err != nil || heard.Query == nil {
			return heard.Result, err
		}
		err = to.Encode(answer(*heard.Query))
	}
	return renderResult{}, err
}

// prefixBuffer keeps the first bytes that are written to it.
type prefixBuffer struct{ kept []byte }

func (h *prefixBuffer) Write(p []byte) (int, error) {
	const most = 1024
	h.kept = append(h.kept, p[:min(len(p), most-len(h.kept))]...)
	return len(p), nil
}

func (h *prefixBuffer) has(text string) bool { return strings.Contains(string(h.kept), text) }
