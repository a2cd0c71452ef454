package state

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// A snapshot is a header line with the cluster version, one line of JSON per
// record, and a last line with the SHA-256 of all before it.
const (
	snapshotMagic  = "drover-snapshot "
	checksumPrefix = "sha256 "

	// jobRecord is no table: it holds a job version once for all rows that share
	// it. They refer to it by position, counted from 1.
	jobRecord = "job"
)

func snapshotHeader(version model.ClusterVersion) string {
	return fmt.Sprintf("%s%d\n", snapshotMagic, version)
}

func knownHeader(header string) bool {
	for version := model.FirstVersion; version <= model.LatestVersion; version++ {
		if header == snapshotHeader(version) {
			return true
		}
	}
	return false
}

type record struct {
	Table string
	Job   int             `json:",omitempty"`
	Row   json.RawMessage `json:",omitempty"`
}

// Save writes the whole view as a snapshot. Equal states give equal bytes.
func (v *View) Save(out io.Writer) error {
	buffered, sum := bufio.NewWriter(out), sha256.New()
	summed := io.MultiWriter(buffered, sum)
	if _, err := io.WriteString(summed, snapshotHeader(v.ClusterVersion())); err != nil {
		return err
	}
	writer := &snapshotWriter{encoder: json.NewEncoder(summed), jobs: map[jobIdentity]int{}}
	for _, t := range tables {
		if err := t.save(v.txn, writer); err != nil {
			return fmt.Errorf("saving %s: %w", t.schema.Name, err)
		}
	}
	if _, err := fmt.Fprintf(buffered, "%s%x\n", checksumPrefix, sum.Sum(nil)); err != nil {
		return err
	}
	return buffered.Flush()
}

type jobIdentity struct {
	model.VersionKey
	modifyIndex uint64
}

type snapshotWriter struct {
	encoder *json.Encoder
	jobs    map[jobIdentity]int
}

func (s *snapshotWriter) write(name string, job int, row any) error {
	return s.encoder.Encode(struct {
		Table string
		Job   int `json:",omitempty"`
		Row   any `json:",omitempty"`
	}{name, job, row})
}

func (s *snapshotWriter) writeWithJob(name string, job *model.Job, row any) error {
	identity := jobIdentity{job.VersionKey(), job.ModifyIndex}
	if s.jobs[identity] == 0 {
		s.jobs[identity] = len(s.jobs) + 1
		if err := s.write(jobRecord, 0, job); err != nil {
			return err
		}
	}
	return s.write(name, s.jobs[identity], row)
}

// Restore replaces the whole state with a snapshot's. On an error it changes nothing.
func (s *Store) Restore(in io.Reader) error {
	db := newDatabase()
	txn := db.Write()
	defer txn.Abort()
	if err := (&snapshotReader{lastAllocs: map[int]*model.Allocation{}}).readAll(bufio.NewReader(in), txn); err != nil {
		return fmt.Errorf("reading snapshot: %w", err)
	}
	txn.Commit(txn.Mark(table.AppliedMark))
	s.db.Swap(db).Retire()
	if s.feed != nil {
		s.feed.Restored(s.View().AppliedIndex())
	}
	return nil
}

type snapshotReader struct {
	jobs []*model.Job
	// lastAllocs has one allocation of each of the jobs.
	lastAllocs map[int]*model.Allocation
}

func (r *snapshotReader) readAll(in *bufio.Reader, txn *table.Txn) error {
	header, _ := in.ReadSlice('\n')
	switch {
	case !bytes.HasPrefix(header, []byte(snapshotMagic)):
		return errors.New("this is not a Drover snapshot")
	case !knownHeader(string(header)):
		return fmt.Errorf("format %q is unknown; it was written by a newer Drover", bytes.TrimSpace(header))
	}
	sum := sha256.New()
	sum.Write(header)

	byName := map[string]savedTable{}
	for _, t := range tables {
		byName[t.schema.Name] = t
	}
	for number := 2; ; number++ {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("it is cut short at line %d: %w", number, err)
		}
		if want, last := bytes.CutPrefix(line, []byte(checksumPrefix)); last {
			if string(want) != hex.EncodeToString(sum.Sum(nil))+"\n" {
				return errors.New("its checksum does not match; the snapshot is corrupt")
			}
			return nil
		}
		sum.Write(line)
		if err := r.readRecord(line, byName, txn); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
}

func (r *snapshotReader) readRecord(line []byte, byName map[string]savedTable, txn *table.Txn) error {
	var rec record
	if err := model.DecodeStored(line, &rec); err != nil {
		return fmt.Errorf("corrupt record: %w", err)
	}
	if rec.Table == jobRecord {
		job := &model.Job{}
		if err := model.DecodeStored(rec.Row, job); err != nil || job.Type() == "" {
			return errors.Join(errors.New("corrupt job"), err)
		}
		r.jobs = append(r.jobs, job)
		return nil
	}
	t, known := byName[rec.Table]
	if !known {
		return fmt.Errorf("table %q is unknown; the snapshot is corrupt or from a newer Drover", rec.Table)
	}
	return t.load(txn, r, rec)
}

func (r *snapshotReader) job(number int) (*model.Job, error) {
	if number < 1 || number > len(r.jobs) {
		return nil, fmt.Errorf("corrupt record: there is no job number %d", number)
	}
	return r.jobs[number-1], nil
}
