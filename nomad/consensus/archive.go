package consensus

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/version"
)

// An archive is the snapshot that operators keep. It is gzip of a header line,
// a line of ArchiveInfo, and the state's own snapshot, which ends in its SHA-256.
const (
	// ArchiveVersion is the number in archiveHeader.
	ArchiveVersion = 1
	archiveMagic   = "drover-archive "
	archiveHeader  = archiveMagic + "1\n"

	// MaxArchiveBytes bounds an archive, and maxStateBytes what it unpacks to.
	MaxArchiveBytes = 1 << 30
	maxStateBytes   = 16 << 30
	maxRecordBytes  = 64 << 20
)

// ArchiveInfo says where an archive came from.
type ArchiveInfo struct {
	Created     time.Time
	Build       string
	Index, Term uint64
	Servers     []raft.Server
}

// TableSize is how much of an archive one table takes, unpacked.
type TableSize struct {
	Count, Bytes int64
}

// Archive is an archive that has been read whole and found sound.
type Archive struct {
	ArchiveInfo
	// Size is that of the unpacked state.
	Size   int64
	Tables map[string]TableSize

	packed []byte
}

// SaveArchive writes this server's state as it is now.
func (r *Replica) SaveArchive(out io.Writer) (index uint64, err error) {
	view := r.fsm.store.View()
	if view.Settings().ClusterID == "" {
		return 0, model.Unavailable.Errorf("this server has no state yet; it must first hear from a leader")
	}
	info, err := json.Marshal(ArchiveInfo{
		Created: time.Now().UTC(), Build: version.Full, Index: view.AppliedIndex(), Term: r.raft.CurrentTerm(), Servers: r.Peers(),
	})
	if err != nil {
		return 0, err
	}
	packer := gzip.NewWriter(out)
	if _, err := fmt.Fprintf(packer, "%s%s\n", archiveHeader, info); err != nil {
		return 0, err
	}
	return view.AppliedIndex(), errors.Join(view.Save(packer), packer.Close())
}

// ReadArchive proves that an archive can be restored, by restoring it into a
// store of its own. Raft would stop the process over one that cannot.
func ReadArchive(in io.Reader) (*Archive, error) {
	packed, err := io.ReadAll(io.LimitReader(in, MaxArchiveBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the snapshot: %w", err)
	}
	archive := &Archive{packed: packed, Tables: map[string]TableSize{}}
	if err := archive.check(); err != nil {
		return nil, model.Invalid.Errorf("the snapshot cannot be used: %v", err)
	}
	return archive, nil
}

func (a *Archive) check() error {
	if len(a.packed) > MaxArchiveBytes {
		return fmt.Errorf("it is larger than %d bytes", MaxArchiveBytes)
	}
	if err := a.measure(); err != nil {
		return err
	}
	body, _, err := a.open()
	if err != nil {
		return err
	}
	store := state.New()
	if err := store.Restore(body); err != nil {
		return err
	}
	if store.View().AppliedIndex() != a.Index {
		return errors.New("it is corrupt: its header and its state differ in their index")
	}
	return nil
}

// open returns the state's snapshot.
func (a *Archive) open() (body io.Reader, info ArchiveInfo, err error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(a.packed))
	if err != nil {
		return nil, info, errors.New(`it is not a file that "operator snapshot save" wrote`)
	}
	lines := bufio.NewReaderSize(unpacker, 64<<10)
	header, err := lines.ReadSlice('\n')
	switch {
	case bytes.HasPrefix(header, []byte("meta.json")):
		return nil, info, errors.New("it was saved from upstream Nomad, whose state Drover cannot read; copy the running cluster with \"nomad migrate import\" instead; see docs/migrating.md")
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, info, corrupt(err)
	case !bytes.HasPrefix(header, []byte(archiveMagic)):
		return nil, info, errors.New("it is corrupt, or was not saved from Drover")
	case string(header) != archiveHeader:
		return nil, info, fmt.Errorf("its format %.40q is unknown; it was saved from a newer Drover", bytes.TrimSpace(header))
	}
	line, err := lines.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &info)
	}
	if err != nil {
		return nil, info, corrupt(err)
	}
	return lines, info, nil
}

// measure reads to the end, which checks gzip's sum, and applies the limits.
func (a *Archive) measure() error {
	body, info, err := a.open()
	if err != nil {
		return err
	}
	a.ArchiveInfo = info
	counted := &io.LimitedReader{R: body, N: maxStateBytes}
	records := bufio.NewScanner(counted)
	records.Buffer(nil, maxRecordBytes)
	for records.Scan() {
		// The first and last lines are no records.
		var record struct{ Table string }
		if json.Unmarshal(records.Bytes(), &record) == nil {
			size := a.Tables[record.Table]
			a.Tables[record.Table] = TableSize{size.Count + 1, size.Bytes + int64(len(records.Bytes())) + 1}
		}
	}
	if a.Size = maxStateBytes - counted.N; counted.N == 0 {
		return fmt.Errorf("it unpacks to more than %d bytes", int64(maxStateBytes))
	}
	if err := records.Err(); err != nil {
		return corrupt(err)
	}
	return nil
}

func corrupt(cause error) error { return fmt.Errorf("it is corrupt or cut short: %w", cause) }

// Restore replaces the cluster's state with an archive's. The servers stay as
// they are, and indexes go on from the higher of the two states'.
func (r *Replica) Restore(archive *Archive) error {
	body, _, err := archive.open()
	if err != nil {
		return err
	}
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: archive.Index, Size: archive.Size}
	if !r.sharesAServerWith(archive) {
		// The old cluster went on after the snapshot, and its nodes ignore a state that is older than
		// what they saw. No cluster has made a write per millisecond since 1970.
		meta.Index = max(meta.Index, uint64(time.Now().UnixMilli()))
	}
	return r.request(func() raft.Future {
		return futureFunc(func() error { return r.raft.Restore(meta, body, enqueueTimeout) })
	})()
}

func (r *Replica) sharesAServerWith(archive *Archive) bool {
	return slices.ContainsFunc(archive.Servers, func(then raft.Server) bool {
		_, still := r.peer(string(then.ID))
		return still
	})
}

type futureFunc func() error

func (f futureFunc) Error() error { return f() }
