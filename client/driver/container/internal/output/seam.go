package output

import (
	"bytes"
	"sort"

	"github.com/drover/drover/client/logfile"
)

// transcriptBytes bounds the memory of a transcript, of which each entry takes entryBytes besides its text.
const transcriptBytes, entryBytes = 16 << 20, 32

// transcript is the latest part of one stream in the engine's log.
type transcript struct {
	// loose leaves out line breaks, for a copier that added its own.
	loose   bool
	text    []byte
	entries []transcribed
	// start is where the first of entries begins in the engine's log, and dropped counts the text before it.
	start   logOffset
	dropped int
}

// transcribed is where an entry ends: in the engine's log, and in all the text that its transcript has had.
type transcribed struct {
	after logOffset
	end   int
}

func (t *transcript) comparable(text []byte) []byte {
	if t.loose {
		return bytes.ReplaceAll(text, []byte("\n"), nil)
	}
	return text
}

func (t *transcript) add(at int64, text []byte) {
	after := logOffset{at, int64(len(text))}
	if n := len(t.entries); n > 0 && t.entries[n-1].after.Time == at {
		after.Bytes += t.entries[n-1].after.Bytes
	}
	t.text = append(t.text, t.comparable(text)...)
	t.entries = append(t.entries, transcribed{after, t.dropped + len(t.text)})
	for len(t.text)+entryBytes*len(t.entries) > transcriptBytes {
		first := t.entries[0]
		t.text, t.entries, t.start, t.dropped = t.text[first.end-t.dropped:], t.entries[1:], first.after, first.end
	}
}

// lengthAt is how much of the text the engine had logged by a time.
func (t *transcript) lengthAt(at int64) int {
	n := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].after.Time > at })
	if n == 0 {
		return 0
	}
	return t.entries[n-1].end - t.dropped
}

// offsetOf finds a place of the text in the engine's log.
func (t *transcript) offsetOf(place int) logOffset {
	place += t.dropped
	n := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].end > place })
	before := transcribed{t.start, t.dropped}
	if n > 0 {
		before = t.entries[n-1]
	}
	if place == before.end {
		return before.after
	}
	next := t.entries[n].after
	if next.Time != before.after.Time {
		before.after = logOffset{Time: next.Time}
	}
	return logOffset{next.Time, before.after.Bytes + int64(place-before.end)}
}

// sighting says that by some time the log files had all but their last so many bytes.
type sighting struct{ at, lacking int64 }

// seam finds where in the transcript the log files end: at the longest match of their tail. Output that repeats itself
// matches in several places. Then the start of the run decides, or else that no line is copied before it is logged.
// If the files' last line is not there, the engine has dropped it, and all that it has is yet to be copied.
func (t *transcript) seam(tail logfile.Tail, sightings []sighting) (_ logOffset, found bool) {
	limit := len(t.text)
	for _, seen := range sightings {
		limit = min(limit, t.lengthAt(seen.at)+int(seen.lacking))
	}
	text, copied := t.text[:limit], t.comparable(tail.Text)
	if len(text) == 0 || len(copied) == 0 { // someone may have emptied the file
		return t.offsetOf(limit), true
	}
	n := sort.Search(min(len(text), len(copied)), func(n int) bool { return !bytes.Contains(text, copied[len(copied)-n-1:]) })
	match := copied[len(copied)-n:]
	lastLine := tail.Text[bytes.LastIndexByte(bytes.TrimRight(tail.Text, "\n"), '\n')+1:]
	// The last line of an earlier run may happen to end as those of this one do.
	_, wholeLines, _ := bytes.Cut(match, []byte("\n"))
	switch {
	case n > 0 && bytes.HasPrefix(text, match) && (n < len(copied) || tail.Whole):
		return t.offsetOf(n), true
	case len(wholeLines) > 0 && bytes.HasPrefix(text, wholeLines) && n < len(copied):
		return t.offsetOf(len(wholeLines)), true
	case n >= len(t.comparable(lastLine)):
		return t.offsetOf(bytes.LastIndex(text, match) + n), true
	}
	return t.start, false
}
