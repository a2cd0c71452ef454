package output

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/logfile"
	"github.com/drover/drover/internal/atomicfile"
	"github.com/drover/drover/internal/retry"
)

const (
	// watchTime spans several writes of a copier that buffers, and watchStep is how exactly they are timed.
	watchTime, watchStep = 1500 * time.Millisecond, 250 * time.Microsecond
	// fileClockTick is how far the time of a file may be behind the clock.
	fileClockTick = 10 * time.Millisecond
	// A log may have gigabytes. So its latestEntries are searched first, and the whole for no longer than searchTime.
	latestEntries, searchTime = 100_000, 8 * time.Second
)

// Predecessor is another program, which has been copying the container's output into the same files.
type Predecessor struct {
	// Stop returns when it writes no more.
	Stop func(context.Context) error
	// AddsLineBreaks says that the files have line breaks which the engine's log has not.
	AddsLineBreaks bool
}

// growth is a time by which a stream's files had reached a position.
type growth struct {
	At  time.Time
	End logfile.Position
}

// TakeOver stops a predecessor, and saves where in the engine's log its copy ends, for the next Copier to
// go on there. It can be repeated until that one has written. It calls warn if the place is not certain.
func (c *Copier) TakeOver(ctx context.Context, from Predecessor, warn func(error)) error {
	var growths [2][]growth
	if !from.AddsLineBreaks {
		var err error
		if growths, err = c.recordGrowth(ctx); err != nil {
			return err
		}
	}
	if err := from.Stop(ctx); err != nil {
		return err
	}
	var tails [2]logfile.Tail
	for i := range tails {
		var err error
		if tails[i], err = c.streams[i].files.Tail(transcriptBytes); err != nil {
			return err
		}
	}
	stopped := time.Now().UnixNano()
	until := [2]int64{min(lastWrite(tails[0]), stopped), min(lastWrite(tails[1]), stopped)}
	transcripts := [2]transcript{{loose: from.AddsLineBreaks}, {loose: from.AddsLineBreaks}}
	unread := c.search(ctx, &transcripts, until)
	if ctx.Err() != nil || errors.Is(unread, engine.ErrUnreachable) || errors.Is(unread, io.ErrUnexpectedEOF) {
		return errors.Join(unread, ctx.Err())
	} else if unread != nil {
		warn(unread)
	}
	if err := c.Open(); err != nil {
		return err
	}
	for i := range c.streams {
		s, seam := &c.streams[i], logOffset{Time: until[i]}
		// Where a stream has long been quiet, the time is enough.
		if unread == nil && len(transcripts[i].entries) > 0 {
			var found bool
			if seam, found = transcripts[i].seam(tails[i], s.sightings(growths[i])); !found {
				warn(errors.New("the engine's log no longer has the last line of " + s.files.Name + ", so later ones may be missing too"))
			}
		}
		if err := s.save(checkpoint{From: seam, At: s.files.Position()}, c.checkpoints); err != nil {
			return err
		}
	}
	return c.checkpoints.Sync()
}

// lastWrite is a time after which nothing that the files have was logged.
func lastWrite(tail logfile.Tail) int64 {
	switch {
	case tail.Written.IsZero():
		return 0
	case tail.Written.Nanosecond() == 0: // the file system keeps whole seconds
		return tail.Written.Add(time.Second).UnixNano()
	}
	return tail.Written.Add(fileClockTick).UnixNano()
}

// recordGrowth saves what it sees, which cannot be seen again once the predecessor has stopped.
func (c *Copier) recordGrowth(ctx context.Context) (all [2][]growth, _ error) {
	path := filepath.Join(c.dir, "log-growth.json")
	if saved, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(saved, &all) // the times of the files remain
	}
	seen := c.watch(ctx)
	if len(seen[0])+len(seen[1]) == 0 {
		return all, nil
	}
	all = [2][]growth{append(all[0], seen[0]...), append(all[1], seen[1]...)}
	return all, atomicfile.Write(path, atomicfile.Options{}, func(file *os.File) error { return json.NewEncoder(file).Encode(all) })
}

// watch times the growth of the files whose text will not tell where they end.
func (c *Copier) watch(ctx context.Context) (growths [2][]growth) {
	var watched []int
	for i := range c.streams {
		if tail, err := c.streams[i].files.Tail(logBatch); err == nil && time.Since(tail.Written) < watchTime && repeats(tail.Text) {
			watched = append(watched, i)
		}
	}
	for began := time.Now(); len(watched) > 0 && time.Since(began) < watchTime && retry.Sleep(ctx, watchStep); {
		for _, i := range watched {
			tail, err := c.streams[i].files.Tail(0)
			if n := len(growths[i]); err == nil && (n == 0 || growths[i][n-1].End != tail.End) {
				growths[i] = append(growths[i], growth{time.Now(), tail.End})
			}
		}
	}
	return growths
}

// repeats reports whether the second half of a text also stands earlier in it.
func repeats(text []byte) bool {
	return len(text) > 1 && bytes.Contains(text[:len(text)-1], text[len(text)/2:])
}

func (s *logStream) sightings(growths []growth) (all []sighting) {
	for _, g := range growths {
		if lacking, known := s.files.WrittenSince(g.End); known {
			all = append(all, sighting{g.At.UnixNano(), lacking})
		}
	}
	return all
}

func (c *Copier) search(ctx context.Context, into *[2]transcript, until [2]int64) error {
	if isDocker := c.from.APIRoot == ""; isDocker {
		if err := c.transcribe(ctx, into, until, latestEntries); err != nil || len(into[0].entries)+len(into[1].entries) > 0 {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	if err := c.transcribe(ctx, into, until, 0); err == nil || ctx.Err() == nil {
		return err
	}
	return errors.New("the engine's log takes too long to search")
}

// transcribe reads each stream up to a time.
func (c *Copier) transcribe(ctx context.Context, into *[2]transcript, until [2]int64, last int) error {
	body, next, err := c.source(ctx, false, last)
	if err != nil {
		return err
	}
	defer body.Close()
	var at [2]int64
	for entries := bufio.NewReaderSize(body, logBatch); err == nil; {
		var stream int
		var entry []byte
		if stream, entry, err = next(entries); len(entry) == 0 {
			continue
		}
		prefix, logged, ok := cutTime(entry)
		if ok {
			at[stream] = logged
		}
		if at[stream] <= until[stream] {
			into[stream].add(at[stream], entry[len(prefix):])
		} else if at[stream] > max(until[0], until[1])+int64(logOverlap) {
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
