// Package archive reads and writes the file of "operator snapshot save". It is
// gzip of a header line, a line of Info, and the state's own snapshot, which
// ends in its SHA-256. It also reads upstream's, which it converts.
package archive

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/upstream"
	"github.com/drover/drover/version"
)

const (
	// Format is the number in header.
	Format = 1
	magic  = "drover-archive "
	header = magic + "1\n"

	// MaxBytes bounds an archive, and maxStateBytes what it unpacks to.
	MaxBytes       = 1 << 30
	maxStateBytes  = 16 << 30
	maxRecordBytes = 64 << 20
)

// Info says where an archive came from.
type Info struct {
	Created     time.Time
	Build       string
	Index, Term uint64
	Servers     []Server
}

// Server is one of raft's servers.
type Server struct {
	// Suffrage is 0 for a voter.
	Suffrage    int
	ID, Address string
}

// TableSize is how much of an archive one table takes, unpacked.
type TableSize struct {
	Count, Bytes int64
}

// Archive is an archive that has been read whole and found sound.
type Archive struct {
	Info
	// Version is the cluster version of the state.
	Version model.ClusterVersion
	// ACLsBootstrapped says that the state turns ACLs on.
	ACLsBootstrapped bool
	// LacksAutopilot says that the state has no settings for autopilot, as is so of upstream's.
	LacksAutopilot bool
	// Size is that of the unpacked state.
	Size   int64
	Tables map[string]TableSize
	// Upstream describes the file, if it was upstream's. If that has Problems, no other field is set.
	Upstream *upstream.Snapshot

	packed []byte
}

// Write saves the view as an archive. Term and servers are raft's at the time.
func Write(out io.Writer, view *state.View, term uint64, servers []Server) error {
	return write(out, view, Info{Created: time.Now().UTC(), Build: version.Full, Index: view.AppliedIndex(), Term: term, Servers: servers})
}

func write(out io.Writer, view *state.View, origin Info) error {
	info, err := json.Marshal(origin)
	if err != nil {
		return err
	}
	packer := gzip.NewWriter(out)
	if _, err := fmt.Fprintf(packer, "%s%s\n", header, info); err != nil {
		return err
	}
	return errors.Join(view.Save(packer), packer.Close())
}

// Read proves that an archive can be restored, by restoring it into a
// store of its own. Raft would stop the process over one that cannot.
func Read(in io.Reader) (*Archive, error) {
	archive, err := Inspect(in, nil)
	if err == nil {
		err = archive.Refusal()
	}
	if err != nil {
		return nil, err
	}
	return archive, nil
}

// Inspect is Read, but also returns a sound snapshot of upstream that has a Refusal.
// The keystore is a directory with upstream's root keys, or nil.
func Inspect(in io.Reader, keystore fs.FS) (*Archive, error) {
	packed, err := io.ReadAll(io.LimitReader(in, MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the snapshot: %w", err)
	}
	archive := &Archive{packed: packed, Tables: map[string]TableSize{}}
	if err := archive.check(keystore); err != nil {
		return nil, model.Invalid.Errorf("the snapshot cannot be used: %v", err)
	}
	return archive, nil
}

func (a *Archive) check(keystore fs.FS) error {
	if len(a.packed) > MaxBytes {
		return fmt.Errorf("it is larger than %d bytes", MaxBytes)
	}
	if upstream.IsSnapshot(a.packed) {
		if err := a.convert(keystore); err != nil || a.Refusal() != nil {
			return err
		}
	}
	if err := a.measure(); err != nil {
		return err
	}
	body, err := a.State()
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
	a.Version, a.ACLsBootstrapped = store.View().ClusterVersion(), store.View().ACLsBootstrapped()
	a.LacksAutopilot = store.View().Settings().Autopilot == api.AutopilotConfiguration{}
	return nil
}

// State returns the state's own snapshot.
func (a *Archive) State() (io.Reader, error) {
	body, _, err := a.open()
	return body, err
}

func (a *Archive) open() (body io.Reader, info Info, err error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(a.packed))
	if err != nil {
		return nil, info, errors.New(`it is not a file that "operator snapshot save" wrote`)
	}
	lines := bufio.NewReaderSize(unpacker, 64<<10)
	first, err := lines.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, info, corrupt(err)
	case !bytes.HasPrefix(first, []byte(magic)):
		return nil, info, errors.New("it is corrupt, or was not saved from Drover")
	case string(first) != header:
		return nil, info, fmt.Errorf("its format %.40q is unknown; it was saved from a newer Drover", bytes.TrimSpace(first))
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
	a.Info = info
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
