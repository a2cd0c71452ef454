package output

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/logfile"
)

// logOffset is a position in the engine's log of one stream: so many bytes into the entries with one timestamp.
type logOffset struct{ Time, Bytes int64 }

// checkpoint is saved before each write. The log files then show how much of that
// write took place, whenever the agent was killed.
type checkpoint struct {
	From logOffset
	At   logfile.Position
	Size int64
}

// logStream is stdout or stderr on its way into files.
type logStream struct {
	slot  int64
	files logfile.Writer

	// seen is the offset after the last byte that was read, and batchFrom the offset at which the batch starts.
	seen, batchFrom logOffset
	batch           []byte
	// While catchingUp, entries up to seen are skipped; passed counts the skipped bytes with
	// seen's timestamp. The next written bytes are in the files already, and are skipped too.
	catchingUp      bool
	passed, written int64
}

func newLogStream(slot int, name string, logs driver.Logs) logStream {
	return logStream{
		slot:  int64(slot * binary.Size(checkpoint{})),
		files: logfile.Writer{Dir: logs.Dir, Name: name, MaxFiles: logs.MaxFiles, MaxBytes: logs.MaxFileBytes},
	}
}

// resume gets ready for a reading of the engine's log that begins before the last write.
func (s *logStream) resume(checkpoints *os.File) error {
	if err := s.files.Open(); err != nil {
		return err
	}
	var saved checkpoint
	err := binary.Read(io.NewSectionReader(checkpoints, s.slot, int64(binary.Size(saved))), binary.BigEndian, &saved)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s.seen, s.batch, s.catchingUp, s.passed, s.written = saved.From, nil, true, 0, saved.Size
	if n, known := s.files.WrittenSince(saved.At); known {
		s.written = min(n, saved.Size)
	}
	return nil
}

func cutTime(entry []byte) (prefix []byte, at int64, ok bool) {
	end := bytes.IndexByte(entry[:min(len(entry), len(time.RFC3339Nano)+1)], ' ')
	parsed, err := time.Parse(time.RFC3339Nano, string(entry[:max(end, 0)]))
	if err != nil {
		return nil, 0, false
	}
	return entry[:end+1], parsed.UnixNano(), true
}

func (s *logStream) add(entry []byte) {
	prefix, at, ok := cutTime(entry)
	text := entry[len(prefix):]
	if !ok {
		at = s.seen.Time
	}
	if s.catchingUp {
		if at < s.seen.Time {
			return
		} else if at == s.seen.Time {
			n := min(int64(len(text)), s.seen.Bytes-s.passed)
			if text, s.passed = text[n:], s.passed+n; len(text) == 0 {
				return
			}
		}
		s.catchingUp = false
	}
	if at != s.seen.Time {
		s.seen = logOffset{Time: at}
	}
	n := min(int64(len(text)), s.written)
	text, s.written, s.seen.Bytes = text[n:], s.written-n, s.seen.Bytes+n
	if len(s.batch) == 0 {
		s.batchFrom = s.seen
	}
	s.batch, s.seen.Bytes = append(s.batch, text...), s.seen.Bytes+int64(len(text))
}

func (s *logStream) flush(checkpoints *os.File) error {
	if len(s.batch) == 0 {
		return nil
	}
	// A deleted file is made again first, so that the checkpoint is a place in the new one.
	if err := s.files.Open(); err != nil {
		return err
	}
	if err := s.save(checkpoint{From: s.batchFrom, At: s.files.Position(), Size: int64(len(s.batch))}, checkpoints); err != nil {
		return err
	}
	_, err := s.files.Write(s.batch)
	s.batch = nil
	return err
}

func (s *logStream) save(c checkpoint, checkpoints *os.File) error {
	return binary.Write(io.NewOffsetWriter(checkpoints, s.slot), binary.BigEndian, c)
}

// append writes text that is in no log of the engine. Its checkpoint lies after all that is, so that a later reading adds nothing.
func (s *logStream) append(text []byte, checkpoints *os.File) error {
	s.batch, s.batchFrom = text, logOffset{Time: math.MaxInt64}
	return s.flush(checkpoints)
}
