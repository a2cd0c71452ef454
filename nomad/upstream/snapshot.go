// Package upstream reads what upstream Nomad stores, and turns it into Drover's state. No other
// package knows those formats: snapshots, and the directories of stopped agents. All of it was
// learnt from the files that releases 1.7.7, 1.9.7 and 1.11.3 write, of which testdata has samples.
package upstream

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/drover/drover/nomad/state"
)

// Limits on what is read. See also maxDepth and maxValueBytes.
const (
	maxStateBytes  = 2 << 30
	maxRecordBytes = 64 << 20
	maxRecords     = 10_000_000
	// maxSmallFileBytes is for a snapshot's other files, and for a file of the keystore.
	maxSmallFileBytes = 1 << 20
)

const (
	metaFile  = "meta.json"
	stateFile = "state.bin"
	sumsFile  = "SHA256SUMS"
)

// Meta is what raft says of a snapshot.
type Meta struct {
	Version       int
	ID            string
	Index, Term   uint64
	Size          int64
	Configuration struct{ Servers []Server }
}

// Server is one of raft's servers.
type Server struct {
	// Suffrage is 0 for a voter.
	Suffrage    int
	ID, Address string
}

// Created is when the snapshot was taken, with which its ID ends.
func (m *Meta) Created() time.Time {
	millis, _ := strconv.ParseInt(m.ID[strings.LastIndex(m.ID, "-")+1:], 10, 48) // 0 if it does not
	return time.UnixMilli(millis).UTC()
}

// Size is how much of a snapshot one kind of record takes.
type Size struct{ Count, Bytes int64 }

// Snapshot is a snapshot that is whole and undamaged.
type Snapshot struct {
	Meta
	// Sizes is by kind of record.
	Sizes map[string]Size
	// Marker is set if the snapshot was taken after "migrate takeover". The State has no trace of it.
	Marker *Marker
	// Problems names each thing that Drover cannot read or hold. None shows a secret.
	Problems []string
	// State is nil if there are Problems. Upstream saves no settings for autopilot, so the
	// state's are zero: the caller must set them. CSI secrets are plain until a leader encrypts them.
	State *state.Store
}

// IsSnapshot reports whether a file starts like one of upstream's "operator snapshot save".
func IsSnapshot(packed []byte) bool {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return false
	}
	start, _ := bufio.NewReader(unpacker).Peek(len(metaFile))
	return string(start) == metaFile
}

// Read reads a file of upstream's "operator snapshot save". The keystore is a server's
// directory server/keystore, for keys that are not in the snapshot, and may be nil.
func Read(in io.Reader, keystore fs.FS) (*Snapshot, error) {
	from, err := readArchive(in)
	if err != nil {
		return nil, err
	}
	return from.convert(keystore), nil
}

func readArchive(in io.Reader) (*base, error) {
	files, err := unpack(in)
	if err != nil {
		return nil, err
	}
	sums := strings.Split(string(files[sumsFile]), "\n")
	for _, name := range []string{metaFile, stateFile} {
		if err := checkSum(sums, name, files[name]); err != nil {
			return nil, err
		}
	}
	var meta Meta
	if err := json.Unmarshal(files[metaFile], &meta); err != nil {
		return nil, fmt.Errorf("%s: %w", metaFile, err)
	}
	return newBase(meta, files[stateFile])
}

// peekMeta reads no further than the first file, and returns nothing if that fails.
func peekMeta(in io.Reader) (meta Meta) {
	unpacker, err := gzip.NewReader(in)
	if err != nil {
		return Meta{}
	}
	entries := tar.NewReader(unpacker)
	if _, err := entries.Next(); err != nil || json.NewDecoder(io.LimitReader(entries, maxSmallFileBytes)).Decode(&meta) != nil {
		return Meta{}
	}
	return meta
}

func unpack(in io.Reader) (map[string][]byte, error) {
	unpacker, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	limits := map[string]int64{metaFile: maxSmallFileBytes, sumsFile: maxSmallFileBytes, stateFile: maxStateBytes}
	files := map[string][]byte{}
	bounded := io.LimitReader(unpacker, maxStateBytes+3*maxSmallFileBytes)
	for entries := tar.NewReader(bounded); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// Gzip checks its own sum at the end.
			_, err = io.Copy(io.Discard, bounded)
			return files, err
		} else if err != nil {
			return nil, err
		}
		limit, expected := limits[header.Name]
		if !expected {
			return nil, fmt.Errorf("it has the unexpected file %.100q", header.Name)
		} else if header.Size > limit {
			return nil, fmt.Errorf("its %s is larger than %d bytes", header.Name, limit)
		}
		delete(limits, header.Name)
		if files[header.Name], err = io.ReadAll(entries); err != nil {
			return nil, err
		}
	}
}

func checkSum(sums []string, name string, content []byte) error {
	want := fmt.Sprintf("%x  %s", sha256.Sum256(content), name)
	for _, line := range sums {
		if line == want {
			return nil
		}
	}
	return fmt.Errorf("its %s is missing, or does not match its checksum", name)
}

// ReadState is Read for a snapshot's state.bin, whose checksum the caller has verified.
func ReadState(meta Meta, encoded []byte, keystore fs.FS) (*Snapshot, error) {
	from, err := newBase(meta, encoded)
	if err != nil {
		return nil, err
	}
	return from.convert(keystore), nil
}

// A base is a snapshot's records, from which a log may go on. It is empty for a log that begins at 1.
type base struct {
	Meta
	records map[recordKind][]raw
}

func newBase(meta Meta, encoded []byte) (*base, error) {
	if meta.Version != 1 {
		return nil, fmt.Errorf("its format %d is unknown", meta.Version)
	}
	records, err := split(encoded)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stateFile, err)
	}
	return &base{meta, records}, nil
}

func (b *base) convert(keystore fs.FS) *Snapshot {
	snapshot := &Snapshot{Meta: b.Meta, Sizes: map[string]Size{}}
	for kind, all := range b.records {
		size := Size{Count: int64(len(all))}
		for _, record := range all {
			size.Bytes += int64(len(record)) + 1
		}
		snapshot.Sizes[kind.String()] = size
	}
	c := convert(b.load(), keystore)
	if snapshot.Marker, snapshot.Problems = c.marker, c.problems; len(c.problems) == 0 {
		snapshot.State = state.Import(&c.out)
	}
	return snapshot
}

// split groups the records by kind. After one header, each is a byte for its kind and a value.
func split(encoded []byte) (map[recordKind][]raw, error) {
	in := &scanner{encoded}
	if holds, err := in.skip(0); err != nil {
		return nil, err
	} else if holds {
		return nil, errors.New("its header is of an unknown release")
	}
	records := map[recordKind][]raw{}
	for number := 1; len(in.rest) > 0; number++ {
		kind := recordKind(in.rest[0])
		in.rest = in.rest[1:]
		record, err := in.value()
		switch {
		case err != nil:
			return nil, fmt.Errorf("record %d: %w", number, err)
		case len(record) > maxRecordBytes:
			return nil, fmt.Errorf("record %d is larger than %d bytes", number, maxRecordBytes)
		case number > maxRecords:
			return nil, fmt.Errorf("it has more than %d records", maxRecords)
		}
		records[kind] = append(records[kind], record)
	}
	return records, nil
}
