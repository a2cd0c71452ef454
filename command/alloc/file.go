package alloc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
)

const (
	// To find the last lines, -tail reads a window at the file's end and widens it as needed.
	firstTailWindow = 16 << 10
	maxTailWindow   = 64 << 20
)

// tailFlags choose the part of a log or a file to print.
type tailFlags struct {
	follow, tail bool
	lines, bytes int
}

func (o *tailFlags) Flags(f *cli.FlagSet, followHelp string) {
	o.lines = 10
	f.Bool(&o.follow, "f", followHelp)
	f.Bool(&o.tail, "tail", "Start near the end.")
	f.Int(&o.lines, "n=<lines>", "With -tail, start this many lines from the end. Default: 10.")
	f.Int(&o.bytes, "c=<bytes>", "With -tail, start this many bytes from the end.")
}

func (o *tailFlags) check(c *cli.Call) error {
	lines, bytes := c.Flags.Given("n"), c.Flags.Given("c")
	switch {
	case lines && bytes:
		return cli.Usagef("The -n and -c flags cannot be used together")
	case o.lines < 0 || o.bytes < 0:
		return cli.Usagef("The -n and -c flags cannot be negative")
	case (lines || bytes) && !o.tail:
		c.Warnf("The -n and -c flags have no effect without -tail.")
	}
	return nil
}

func (o *tailFlags) print(ctx context.Context, file allocFile, w io.Writer) (err error) {
	switch {
	case !o.tail:
		err = file.copy(ctx, w, api.OriginStart, 0, o.follow)
	case file.Flags.Given("c"):
		err = file.copy(ctx, w, api.OriginEnd, o.bytes, o.follow)
	default:
		var last []byte
		if last, err = file.lastLines(ctx, o.lines); err == nil && o.follow {
			// Reading them again leaves no gap between these lines and the stream.
			err = file.copy(ctx, w, api.OriginEnd, len(last), true)
		} else if err == nil {
			_, err = w.Write(last)
		}
	}
	if err != nil {
		return cli.Failf("Failed to read %s: %w", file.name, err)
	}
	return nil
}

// An allocFile is a task's log or a file of an allocation.
type allocFile struct {
	*cli.Call
	alloc *lookup.AllocInfo
	name  string
	// route is the endpoint below /v1/client/fs that streams the file, and params is its query.
	route  string
	params map[string]string
	// event, if set, is called when the file is truncated or deleted.
	event func(string)
}

// copy writes the file to w. It asks the agent, which forwards the request; the api
// module's client would first try to dial the node, for up to a second.
func (l allocFile) copy(ctx context.Context, w io.Writer, origin string, offset int, follow bool) error {
	q := l.Query(l.alloc.Namespace).WithContext(ctx)
	q.Params = map[string]string{"origin": origin, "offset": strconv.Itoa(offset), "follow": strconv.FormatBool(follow)}
	maps.Copy(q.Params, l.params)
	body, err := l.Client.Raw().Response("/v1/client/fs/"+l.route+"/"+l.alloc.ID, q)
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
		if frame.FileEvent != "" && l.event != nil {
			l.event(frame.FileEvent)
		}
		if _, err := w.Write(frame.Data); err != nil {
			return err
		}
	}
}

func (l allocFile) lastLines(ctx context.Context, n int) ([]byte, error) {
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
			l.Warnf("Printing only the last %d MiB, which hold fewer than %d lines.", maxTailWindow>>20, n)
			return last, nil
		}
	}
}

// cutLastLines returns the last n lines, and whether text holds all of them whole.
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
