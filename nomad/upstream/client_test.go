package upstream

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	bolt "go.etcd.io/bbolt"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
)

var clientSamples = []string{"1.11.3", "1.9.7", "1.7.7"}

// sampleClient unpacks the database of a client that was killed while it ran these jobs: "a" with a bridge
// and four tasks, "crash" between restarts, "done", and "stopping" and "delayed" in the middle of their stops.
func sampleClient(t testing.TB, release string) (dir string) {
	packed, err := os.ReadFile(filepath.Join("testdata", release, "state.db.gz"))
	must.NoError(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must.NoError(t, err)
	database, err := io.ReadAll(unpacker)
	must.NoError(t, err)
	dir = t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(dir, ClientFile), database, 0o600))
	return dir
}

func sampleClientRoot(t testing.TB, release string) *clientBucket {
	root, err := loadClient(filepath.Join(sampleClient(t, release), ClientFile))
	must.NoError(t, err)
	return root
}

func allocsByJob(node *handover.Node) map[string]*handover.Alloc {
	byJob := map[string]*handover.Alloc{}
	for _, alloc := range node.Allocs {
		byJob[alloc.Assigned.JobID] = alloc
	}
	return byJob
}

func TestReadClient(t *testing.T) {
	for _, release := range clientSamples {
		t.Run(release, func(t *testing.T) {
			dir := sampleClient(t, release)
			before, err := ClientDigest(dir)
			must.NoError(t, err)
			node, err := ReadClient(dir)
			must.NoError(t, err)
			test.SliceEmpty(t, node.Warnings)
			test.Eq(t, map[string]*string{"a": nil, "c": new("3")}, node.Meta)

			byJob := allocsByJob(node)
			a := byJob["a"]
			test.True(t, a.Prepared)
			test.Eq(t, "/var/run/netns/"+a.Assigned.ID, a.Network.Path)
			test.Eq(t, "172.26.64.2", a.Assigned.Observed.Network.Address)
			test.Eq(t, "main", a.Tasks["main"].Start.Env["NOMAD_TASK_NAME"])
			test.Nil(t, a.Tasks["pre"].Start)
			test.Eq(t, model.TaskDead, a.Tasks["pre"].State.State)
			test.Eq(t, model.TaskPending, a.Tasks["post"].State.State)
			test.False(t, a.Tasks["post"].HasPayload)

			test.True(t, byJob["done"].Ended())
			test.Nil(t, byJob["crash"].Tasks["main"].Start)
			test.Eq(t, 1, byJob["crash"].Tasks["main"].State.Restarts)
			test.False(t, byJob["stopping"].Assigned.Wanted())
			// Upstream calls it pending, and it runs.
			test.Eq(t, model.TaskPending, byJob["delayed"].Tasks["main"].State.State)
			test.NotNil(t, byJob["delayed"].Tasks["main"].Start)

			after, err := ClientDigest(dir)
			must.NoError(t, err)
			test.Eq(t, before, after)
		})
	}
}

func TestReadClientNamesWhatItCannotRead(t *testing.T) {
	node, err := readClient("", sampleClientRoot(t, "1.11.3"))
	must.NoError(t, err)
	live, ended := allocsByJob(node)["a"].Assigned.ID, allocsByJob(node)["done"].Assigned.ID
	edited := func(allocID, key, encoded string) (*handover.Node, error) {
		root := sampleClientRoot(t, "1.11.3")
		root.bucket("allocations").bucket(allocID).values[key] = raw(encoded)
		return readClient("", root)
	}

	_, err = edited(live, "alloc", "\x81\xa5Novel\x01")
	test.ErrorContains(t, err, live)
	test.ErrorContains(t, err, "Novel")

	// One that has ended is no reason to refuse the others.
	fewer, err := edited(ended, "alloc", "\xc1")
	must.NoError(t, err)
	test.Len(t, len(node.Allocs)-1, fewer.Allocs)
	test.StrContains(t, fewer.Warnings[0], ended)

	more, err := edited(live, "novel", "\x01")
	must.NoError(t, err)
	test.StrContains(t, more.Warnings[0], `"novel"`)

	root := sampleClientRoot(t, "1.11.3")
	root.bucket("meta").values["version"] = raw("4")
	_, err = readClient("", root)
	test.ErrorContains(t, err, `format "4"`)
}

func TestAStartWithoutItsEventIsOpen(t *testing.T) {
	root := sampleClientRoot(t, "1.9.7")
	node, err := readClient("", root)
	must.NoError(t, err)
	// This handle is from after the other task's last event.
	allocs, byJob := root.bucket("allocations"), allocsByJob(node)
	later := allocs.bucket(byJob["a"].Assigned.ID).bucket("task-main")
	allocs.bucket(byJob["crash"].Assigned.ID).bucket("task-main").values["local_state"] = later.get("local_state")
	node, err = readClient("", root)
	must.NoError(t, err)
	task := allocsByJob(node)["crash"].Tasks["main"]
	must.NotNil(t, task.Start)
	test.True(t, task.Start.StartedAt.After(task.State.StartedAt))
}

func TestClientDigest(t *testing.T) {
	digest, err := ClientDigest(t.TempDir())
	must.NoError(t, err)
	test.Eq(t, "", digest)

	dir := sampleClient(t, "1.7.7")
	digest, err = ClientDigest(dir)
	must.NoError(t, err)
	db, err := bolt.Open(filepath.Join(dir, ClientFile), 0o600, nil)
	must.NoError(t, err)
	must.NoError(t, db.Update(func(*bolt.Tx) error { return nil }))
	_, err = ClientDigest(dir)
	test.ErrorIs(t, err, errClientInUse)
	must.NoError(t, db.Close())
	changed, err := ClientDigest(dir)
	must.NoError(t, err)
	test.NotEq(t, digest, changed)
}

func TestRemoveIdleCgroups(t *testing.T) {
	node, err := readClient("", sampleClientRoot(t, "1.11.3"))
	must.NoError(t, err)
	root, id := t.TempDir(), allocsByJob(node)["a"].Assigned.ID
	stays := map[string]bool{
		"memory/nomad/" + id + ".pre": false, "nomad.slice/share.slice/" + id + ".post.scope": false,
		"memory/nomad/" + id + ".main": true, "memory/nomad/another.pre": true,
	}
	for path := range stays {
		must.NoError(t, os.MkdirAll(filepath.Join(root, path), 0o755))
	}
	RemoveIdleCgroups(node, root)
	for path, wanted := range stays {
		_, err := os.Stat(filepath.Join(root, path))
		test.Eq(t, wanted, err == nil, test.Sprint(path))
	}
}

// clientRecord is where one value is in a database.
type clientRecord struct {
	bucket *clientBucket
	key    string
}

func (b *clientBucket) records() (all []clientRecord) {
	for _, key := range b.keys() {
		all = append(all, clientRecord{b, key})
	}
	for _, name := range b.names() {
		all = append(all, b.buckets[name].records()...)
	}
	return all
}

// FuzzReadClient replaces one record of a database with one allocation.
func FuzzReadClient(f *testing.F) {
	root := sampleClientRoot(f, "1.11.3")
	node, err := readClient("", root)
	must.NoError(f, err)
	allocs, id := root.bucket("allocations"), allocsByJob(node)["a"].Assigned.ID
	allocs.buckets = map[string]*clientBucket{id: allocs.buckets[id]}
	records := root.records()
	for i, record := range records {
		f.Add(uint8(i), []byte(record.bucket.values[record.key]))
	}
	f.Fuzz(func(t *testing.T, which uint8, encoded []byte) {
		record := records[int(which)%len(records)]
		original := record.bucket.values[record.key]
		defer func() { record.bucket.values[record.key] = original }()
		record.bucket.values[record.key] = slices.Clone(encoded)
		node, err := readClient(t.TempDir(), root)
		if err != nil {
			return
		}
		for _, alloc := range node.Allocs {
			for _, spec := range alloc.Assigned.Group().Tasks {
				must.NotNil(t, alloc.Tasks[spec.Name])
			}
		}
	})
}

// FuzzClientFile overwrites a part of the file.
func FuzzClientFile(f *testing.F) {
	whole, err := os.ReadFile(filepath.Join(sampleClient(f, "1.9.7"), ClientFile))
	must.NoError(f, err)
	f.Add(uint32(0), []byte("theirs"))
	f.Add(uint32(4*4096+8), []byte{1, 0, 9, 9})
	f.Fuzz(func(t *testing.T, at uint32, damage []byte) {
		dir, damaged := t.TempDir(), slices.Clone(whole)
		copy(damaged[int(at)%len(damaged):], damage)
		must.NoError(t, os.WriteFile(filepath.Join(dir, ClientFile), damaged, 0o600))
		if _, err := ReadClient(dir); err != nil {
			must.ErrorContains(t, err, ClientFile)
		}
	})
}
