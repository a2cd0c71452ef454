package container

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/logfile"
)

// logPlace is a place in the engine's log of one stream: so many bytes into the entries of one time.
type logPlace struct{ Time, Bytes int64 }

// logMark is saved before each write. The log files then show how much of that
// write took place, whenever the agent was killed.
type logMark struct {
	From logPlace
	At   logfile.Position
	Size int64
}

// logStream is stdout or stderr on its way into files.
type logStream struct {
	slot  int64
	files logfile.Writer

	// seen is the place after the last byte that was taken, and batchFrom the place before the batch.
	seen, batchFrom logPlace
	batch           []byte
	// While catchingUp, entries up to seen go by, of which passed bytes have its
	// time. The written bytes that follow go by as well.
	catchingUp      bool
	passed, written int64
}

func newLogStream(slot int, name string, logs driver.Logs) logStream {
	return logStream{
		slot:  int64(slot * binary.Size(logMark{})),
		files: logfile.Writer{Dir: logs.Dir, Name: name, MaxFiles: logs.MaxFiles, MaxBytes: logs.MaxFileBytes},
	}
}

// resume gets ready for a reading of the engine's log that begins before the last write.
func (s *logStream) resume(marks *os.File) error {
	if err := s.files.Open(); err != nil {
		return err
	}
	var mark logMark
	err := binary.Read(io.NewSectionReader(marks, s.slot, int64(binary.Size(mark))), binary.BigEndian, &mark)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s.seen, s.batch, s.catchingUp, s.passed, s.written = mark.From, nil, true, 0, mark.Size
	if n, known := s.files.WrittenSince(mark.At); known {
		s.written = min(n, mark.Size)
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
		s.seen = logPlace{Time: at}
	}
	n := min(int64(len(text)), s.written)
	text, s.written, s.seen.Bytes = text[n:], s.written-n, s.seen.Bytes+n
	if len(s.batch) == 0 {
		s.batchFrom = s.seen
	}
	s.batch, s.seen.Bytes = append(s.batch, text...), s.seen.Bytes+int64(len(text))
}

func (s *logStream) flush(marks *os.File) error {
	if len(s.batch) == 0 {
		return nil
	}
	mark := logMark{From: s.batchFrom, At: s.files.Position(), Size: int64(len(s.batch))}
	if err := binary.Write(io.NewOffsetWriter(marks, s.slot), binary.BigEndian, mark); err != nil {
		return err
	}
	_, err := s.files.Write(s.batch)
	s.batch = nil
	return err
}
