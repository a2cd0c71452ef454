package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/posener/complete"
)

const (
	// To find the last lines, -tail reads a window at the log's end and widens it as needed.
	firstTailWindow = 16 << 10
	maxTailWindow   = 64 << 20
)

var _ = register[allocLogs](&command{
	name:     "alloc logs",
	aliases:  []string{"logs"},
	args:     "<allocation> [<task>]",
	synopsis: "Print the output of a task",
	help:     "The task can be left out if the allocation has only one.",
	complete: func(c *call, typed complete.Args) []string {
		if slices.Contains(typed.Completed, "-job") {
			return completeIDs(contexts.Jobs)(c, typed)
		}
		return completeIDs(contexts.Allocs)(c, typed)
	},
})

type allocLogs struct {
	target                       allocTarget
	stdout, stderr, follow, tail bool
	lines, bytes                 int
}

func (o *allocLogs) flags(f *flagSet) {
	o.lines = 10
	f.bool(&o.stdout, "stdout", "Print the task's standard output, which is the default.")
	f.bool(&o.stderr, "stderr", "Print the task's standard error.")
	f.bool(&o.follow, "f",
		"Go on printing until the task has ended. Without -stdout, -stderr or -tail, print both streams, each to its own.")
	f.bool(&o.tail, "tail", "Start near the end of the log.")
	f.int(&o.lines, "n=<lines>", "With -tail, start this many lines from the end. Default: 10.")
	f.int(&o.bytes, "c=<bytes>", "With -tail, start this many bytes from the end.")
	o.target.flags(f)
}

func (o *allocLogs) check(c *call) error {
	lines, bytes := c.flags.given("n"), c.flags.given("c")
	switch {
	case o.stdout && o.stderr:
		return usagef("The -stdout and -stderr flags cannot be used together; -f alone prints both")
	case lines && bytes:
		return usagef("The -n and -c flags cannot be used together")
	case o.lines < 0 || o.bytes < 0:
		return usagef("The -n and -c flags cannot be negative")
	case (lines || bytes) && !o.tail:
		c.warnf("The -n and -c flags have no effect without -tail.")
	}
	return nil
}

func (o *allocLogs) run(c *call, args []string) error {
	if err := o.check(c); err != nil {
		return err
	}
	alloc, task, err := o.target.findTask(c, args)
	if err != nil {
		return err
	}
	defer c.catchInterrupt()()
	stdout, stderr := taskLog{c, alloc, task, "stdout"}, taskLog{c, alloc, task, "stderr"}
	switch {
	case o.stderr:
		err = o.print(c.ctx, stderr, c.Out)
	case o.stdout || o.tail || !o.follow:
		err = o.print(c.ctx, stdout, c.Out)
	default:
		err = o.printBoth(c, stdout, stderr)
	}
	if c.ctx.Err() != nil && o.follow {
		return nil // Ctrl-C is the usual way to stop following
	}
	return err
}

func (o *allocLogs) printBoth(c *call, stdout, stderr taskLog) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	ended := make(chan error)
	go func() { ended <- o.print(ctx, stdout, c.Out) }()
	go func() { ended <- o.print(ctx, stderr, c.Err) }()
	if err := <-ended; err != nil {
		cancel()
		<-ended
		return err
	}
	return <-ended
}

func (o *allocLogs) print(ctx context.Context, log taskLog, w io.Writer) (err error) {
	switch {
	case !o.tail:
		err = log.copy(ctx, w, api.OriginStart, 0, o.follow)
	case log.flags.given("c"):
		err = log.copy(ctx, w, api.OriginEnd, o.bytes, o.follow)
	default:
		var last []byte
		if last, err = log.lastLines(ctx, o.lines); err == nil && o.follow {
			// Reading them again leaves no gap between these lines and the stream.
			err = log.copy(ctx, w, api.OriginEnd, len(last), true)
		} else if err == nil {
			_, err = w.Write(last)
		}
	}
	if err != nil {
		return failf("Failed to read %s file: %w", log.stream, err)
	}
	return nil
}

// A taskLog is one output stream of a task.
type taskLog struct {
	*call
	alloc        *allocInfo
	task, stream string
}

// copy writes the log to w. It asks the agent, which forwards the request; the
// api module's own call would first try to dial the node, for up to a second.
func (l taskLog) copy(ctx context.Context, w io.Writer, origin string, offset int, follow bool) error {
	q := l.query(l.alloc.Namespace).WithContext(ctx)
	q.Params = map[string]string{
		"task": l.task, "type": l.stream, "origin": origin,
		"offset": strconv.Itoa(offset), "follow": strconv.FormatBool(follow),
	}
	body, err := l.client.Raw().Response("/v1/client/fs/logs/"+l.alloc.ID, q)
	if err != nil {
		return err
	}
	defer body.Close()
	for frames := json.NewDecoder(body); ; {
		var frame api.StreamFrame
		if err := frames.Decode(&frame); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := w.Write(frame.Data); err != nil {
			return err
		}
	}
}

func (l taskLog) lastLines(ctx context.Context, n int) ([]byte, error) {
	for window := firstTailWindow; ; window *= 8 {
		var end bytes.Buffer
		if err := l.copy(ctx, &end, api.OriginEnd, window, false); err != nil {
			return nil, err
		}
		last, whole := cutLastLines(end.Bytes(), n)
		if whole || end.Len() < window {
			return last, nil
		}
		if window >= maxTailWindow {
			l.warnf("Printing only the last %d MiB, which hold fewer than %d lines.", maxTailWindow>>20, n)
			return last, nil
		}
	}
}

// cutLastLines returns the last n lines, and whether text reaches back beyond their start.
func cutLastLines(text []byte, n int) (last []byte, whole bool) {
	if n == 0 {
		return nil, true
	}
	start := len(bytes.TrimSuffix(text, []byte("\n")))
	for range n {
		if start = bytes.LastIndexByte(text[:start], '\n'); start < 0 {
			return text, false
		}
	}
	return text[start+1:], true
}
