package upstream_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	bolt "go.etcd.io/bbolt"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/upstream"
	"github.com/drover/drover/nomad/upstream/upstreamtest"
)

// TestReplayOfUpstreamsLog in regression/snapshots records these, and compares at many more points.
func histories(t testing.TB) []string {
	all, err := filepath.Glob("testdata/*/histories/*")
	must.NoError(t, err)
	must.SliceNotEmpty(t, all)
	return all
}

func history(story string) string { return "testdata/1.11.3/histories/" + story }

func TestAReplayGivesWhatUpstreamHad(t *testing.T) {
	for _, dir := range histories(t) {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			upstreamtest.Check(t, dir)
		})
	}
}

// The types of entry that the tests write.
const (
	nodeStatus, jobRegister, clientReport, vaultTokens, vaultRevoke, planned  = 2, 4, 9, 11, 12, 13
	autopilot, schedulerConfig, nodeServicesGone, variableWrite, rootKeyWrite = 24, 30, 49, 50, 62
)

type object = map[string]any

func command(t testing.TB, kind byte, body object) []byte {
	return append([]byte{kind}, upstreamtest.Encode(t, body)...)
}

func decoded(t testing.TB, encoded []byte) (body object) {
	handle := &codec.MsgpackHandle{}
	handle.MapType, handle.RawToString = reflect.TypeFor[object](), true
	must.NoError(t, codec.NewDecoderBytes(encoded, handle).Decode(&body))
	return body
}

// first returns the body of the first entry of a type, and its index.
func first(t testing.TB, dir upstreamtest.Dir, kind byte) (object, uint64) {
	entries := dir.Entries(t)
	e := entries[slices.IndexFunc(entries, func(e upstreamtest.Entry) bool { return e.Type == 0 && e.Data[0] == kind })]
	return decoded(t, e.Data[1:]), e.Index
}

func read(t testing.TB, dir upstreamtest.Dir) *upstream.Stopped {
	server, err := upstream.ReadServer(string(dir), 0)
	must.NoError(t, err)
	return server
}

func view(t testing.TB, dir upstreamtest.Dir) *state.View {
	server := read(t, dir)
	must.SliceEmpty(t, server.Problems)
	return server.State.View()
}

// running has one node, which runs one allocation.
func running(t testing.TB) (upstreamtest.Dir, *model.Allocation) {
	dir := upstreamtest.NewDir(t, history("nodes"))
	_, index := first(t, dir, clientReport)
	dir.Keep(t, 1, index)
	return dir, slices.Collect(view(t, dir).AllocsByPrefix(""))[0]
}

func mark(t *testing.T, dir upstreamtest.Dir, marker upstream.Marker) uint64 {
	items, err := marker.Items()
	must.NoError(t, err)
	plain, err := json.Marshal(items)
	must.NoError(t, err)
	key := view(t, dir).ActiveRootKey()
	block, err := aes.NewCipher(key.Secret)
	must.NoError(t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	must.NoError(t, err)
	return dir.Append(t, command(t, variableWrite, object{"Op": "set", "Var": object{
		"Namespace": "default", "Path": upstream.MarkerPath, "KeyID": key.ID, "Data": aead.Seal(nil, nil, plain, []byte(key.ID)),
	}}))
}

func TestAMarkerMakesATakeover(t *testing.T) {
	dir, alloc := running(t)
	must.Nil(t, read(t, dir).Marker)
	must.Nil(t, view(t, dir).Settings().Takeover)
	must.False(t, view(t, dir).Node(alloc.NodeID).Unswapped)

	set := view(t, dir).Settings().Autopilot
	set.MinQuorum = 3
	mark(t, dir, upstream.Marker{ID: "one", Servers: []upstream.MarkedServer{{ID: "a", Name: "a.global"}}, Autopilot: set, PausedBroker: true})
	end := dir.Append(t,
		command(t, schedulerConfig, object{"Config": object{"PauseEvalBroker": true, "SchedulerAlgorithm": "spread"}}),
		command(t, autopilot, object{"CAS": true, "Config": object{"MinQuorum": 4, "ModifyIndex": set.ModifyIndex + 1}}))
	v := view(t, dir)
	test.Eq(t, "one", read(t, dir).Marker.ID)
	test.Eq(t, &model.Takeover{ID: "one", Index: end, Servers: map[string]string{"a": "a.global"}}, v.Settings().Takeover)
	test.Eq(t, end, v.AppliedIndex())
	test.Eq(t, set, v.Settings().Autopilot)
	test.False(t, v.Settings().Scheduler.PauseEvalBroker)
	test.Eq(t, api.SchedulerAlgorithmSpread, v.Settings().Scheduler.SchedulerAlgorithm)
	test.SliceEmpty(t, slices.Collect(v.VariablesByPrefix("*", "")))
	test.True(t, v.Node(alloc.NodeID).Unswapped)

	dir.Append(t, command(t, autopilot, object{"CAS": true, "Config": object{"MinQuorum": 5, "ModifyIndex": set.ModifyIndex}}))
	test.Eq(t, 5, view(t, dir).Settings().Autopilot.MinQuorum)
}

func TestOnlyANodeThatWasSwappedEarlyIsReadyAgain(t *testing.T) {
	for steps, ready := range map[string]bool{
		"mark down": true, "mark disconnected": true, "mark down mark": true, "down mark": false, "mark down lose": false,
	} {
		dir, alloc := running(t)
		for step := range strings.FieldsSeq(steps) {
			switch step {
			case "mark":
				mark(t, dir, upstream.Marker{ID: "one"})
			case "lose":
				dir.Append(t, command(t, planned, object{"AllocsStopped": []object{{"ID": alloc.ID, "ClientStatus": "lost"}}}))
			default:
				dir.Append(t, command(t, nodeStatus, object{"NodeID": alloc.NodeID, "Status": step}), command(t, nodeServicesGone, object{"NodeID": alloc.NodeID}))
			}
		}
		v := view(t, dir)
		test.Eq(t, ready, v.Node(alloc.NodeID).Ready(), test.Sprint(steps))
		if ready || strings.Contains(steps, "down") {
			test.Eq(t, ready, v.Node(alloc.NodeID).Unswapped, test.Sprint(steps))
		}
		test.Eq(t, ready, len(v.Alloc(alloc.ID).Observed.Services) == 1, test.Sprint(steps))
		test.Eq(t, ready, v.Alloc(alloc.ID).Wanted() && !v.Alloc(alloc.ID).Disconnected(), test.Sprint(steps))
	}
}

func TestWhatTheLogHasAndDroverCannotCarryIsNamed(t *testing.T) {
	dir, alloc := running(t)
	registration, _ := first(t, dir, jobRegister)
	registration["Job"].(object)["Later"] = 1
	key, _ := first(t, dir, rootKeyWrite)
	key["WrappedRootKeys"].(object)["WrappedKeys"].([]any)[0].(object)["Provider"] = "awskms"
	token := object{"Accessors": []object{{"Accessor": "a", "AllocID": alloc.ID, "Task": "main"}}}
	end := read(t, dir).End.Index
	for want, data := range map[string][]byte{
		"entry %d of the log: Drover does not know its type 99":                                  command(t, 99, nil),
		`entry %d of the log, a node's status: it has data that Drover does not know, in "Mood"`: command(t, nodeStatus, object{"Mood": "good"}),
		"entry %d of the log, a plan: it is cut short":                                           {planned, 0x81},
		`entry %d of the log, variable "a": its operation "swap"`:                                command(t, variableWrite, object{"Op": "swap", "Var": object{"Namespace": "default", "Path": "a"}}),
		`of entry %d: it has data that Drover does not know, in "Later"`:                         command(t, jobRegister, registration),
		`the key provider "awskms"`:                                                              command(t, rootKeyWrite, key),
	} {
		dir.Keep(t, 1, end)
		dir.Append(t, data)
		server := read(t, dir)
		test.Nil(t, server.State)
		test.StrContains(t, strings.Join(server.Problems, "\n"), strings.Replace(want, "%d", fmt.Sprint(end+1), 1))
	}
	dir.Keep(t, 1, end)
	dir.Append(t, command(t, vaultTokens, token), command(t, vaultRevoke, token), command(t, nodeStatus, object{"Mood": ""}))
	test.SliceEmpty(t, read(t, dir).Problems)
}

func TestAOneTimeTokenOutlivesTheTakeover(t *testing.T) {
	const oneTimeToken = 44
	dir := upstreamtest.NewDir(t, history("objects"))
	token, index := first(t, dir, oneTimeToken)
	dir.Keep(t, 1, index)
	test.NotNil(t, view(t, dir).OneTimeToken(model.Hash(token["OneTimeSecretID"].(string))))
}

func TestAsManyVersionsAreKeptAsUpstreamWasToldTo(t *testing.T) {
	dir, alloc := running(t)
	registration, _ := first(t, dir, jobRegister)
	dir.Append(t, slices.Repeat([][]byte{command(t, jobRegister, registration)}, 12)...)
	for keep, want := range map[int]int{0: 6, 10: 10} {
		server, err := upstream.ReadServer(string(dir), keep)
		must.NoError(t, err)
		test.Len(t, want, server.State.View().JobVersions(alloc.JobKey()))
	}
}

func TestTheBaseIsTheNewestSnapshotThatIsWholeAndOfThisLog(t *testing.T) {
	dir, backups := upstreamtest.NewDir(t, history("objects")), upstreamtest.Backups(t, history("objects"))
	older, newer := backups[0], backups[1]
	// This entry shows whether the replay began before it.
	dir.EditLog(t, func(log *bolt.Bucket) error {
		return log.Put(upstreamtest.Key(older.Index+1), upstreamtest.Encode(t, upstreamtest.Entry{Index: older.Index + 1, Term: older.Term, Data: command(t, 99, nil)}))
	})
	usesNewer := func() bool { return len(read(t, dir).Problems) == 0 }
	dir.Write(t, upstream.SavedSnapshot, newer.Packed)
	test.True(t, usesNewer())
	dir.AddSnapshot(t, older)
	test.True(t, usesNewer())
	dir.Write(t, upstream.SavedSnapshot, newer.Packed[:len(newer.Packed)-9])
	test.False(t, usesNewer())

	foreign := upstreamtest.Backups(t, "testdata/1.9.7/histories/objects")[1]
	must.Between(t, older.Index+1, foreign.Index, newer.Index)
	dir.Write(t, upstream.SavedSnapshot, foreign.Packed)
	test.False(t, usesNewer())

	name := dir.AddSnapshot(t, newer)
	test.True(t, usesNewer())
	must.NoError(t, os.Rename(dir.Path(name), dir.Path(name+".tmp")))
	test.False(t, usesNewer())
	dir.Write(t, dir.AddSnapshot(t, newer)+"/state.bin", []byte{0x80})
	test.False(t, usesNewer())

	dir.Keep(t, older.Index+2, newer.Index)
	_, err := upstream.ReadServer(string(dir), 0)
	test.ErrorContains(t, err, fmt.Sprintf("lacks the entries %d to %[1]d", older.Index+1))
	test.ErrorContains(t, err, "does not match its checksum")

	// A follower that was sent a snapshot may have no later entry.
	dir.AddSnapshot(t, newer)
	dir.Keep(t, 1, 0)
	end, err := upstream.LogEnd(string(dir))
	must.NoError(t, err)
	test.Eq(t, upstream.Position{Index: newer.Index, Term: newer.Term}, end)
	test.Eq(t, end, read(t, dir).End)
}

func contents(t *testing.T, dir upstreamtest.Dir) map[string]string {
	all := map[string]string{}
	must.NoError(t, fs.WalkDir(os.DirFS(string(dir)), ".", func(name string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(dir.Path(name)) // a directory has none
		all[name] = string(content)
		return err
	}))
	return all
}

func TestADirectoryIsReadAndLeftAsItIs(t *testing.T) {
	test.False(t, upstream.IsServerDir(t.TempDir()))
	dir, _ := running(t)
	dir.Write(t, "serf/snapshot", []byte("alive: a.global 10.0.0.1:4648\n"))
	dir.Write(t, "serf.keyring", []byte(`["AQI="]`))
	before := contents(t, dir)
	server := read(t, dir)
	test.True(t, upstream.IsServerDir(string(dir)))
	test.True(t, model.IsUUID(server.ID))
	test.Eq(t, upstream.Gossip{Members: map[string]string{"a.global": "10.0.0.1:4648"}, Keys: [][]byte{{1, 2}}}, server.Gossip)
	test.True(t, maps.Equal(before, contents(t, dir)))

	dir.EditLog(t, func(*bolt.Bucket) error {
		_, err := upstream.ReadServer(string(dir), 0)
		test.ErrorIs(t, err, upstream.ErrRunning)
		_, err = upstream.LogEnd(string(dir))
		test.ErrorIs(t, err, upstream.ErrRunning)
		return nil
	})

	log, page := []byte(before["raft/raft.db"]), os.Getpagesize()
	for _, damaged := range [][]byte{log[:100], log[:3*page], slices.Concat(log[:2*page], make([]byte, len(log)))} {
		dir.Write(t, "raft/raft.db", damaged)
		_, err := upstream.ReadServer(string(dir), 0)
		test.ErrorContains(t, err, "raft.db")
	}
}

// FuzzEntry applies one entry to a sound state. Whatever is accepted must be a state that a server can load.
func FuzzEntry(f *testing.F) {
	backup := upstreamtest.Backups(f, history("volumes"))[0]
	replay, err := upstream.Replayer(backup.Packed, nil)
	must.NoError(f, err)
	seen := map[[2]byte]bool{}
	for _, dir := range slices.Backward(histories(f)) {
		for _, e := range upstreamtest.NewDir(f, dir).Entries(f) {
			if kind := [2]byte{e.Type, append(e.Data, 0)[0]}; !seen[kind] {
				seen[kind], e.Index = true, backup.Index+1
				f.Add(upstreamtest.Encode(f, e))
			}
		}
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		if server := replay(upstreamtest.Key(backup.Index+1), stored); server.State != nil {
			var saved bytes.Buffer
			must.NoError(t, server.State.View().Save(&saved))
			must.NoError(t, state.New().Restore(&saved))
		}
	})
}

// BenchmarkReadServer reads a snapshot of 10,000 running allocations, of 1,000 jobs on 100 nodes, and then 5,000 entries.
func BenchmarkReadServer(b *testing.B) {
	const allocs, jobs, nodes, entries = 10_000, 1_000, 100, 5_000
	const kindNode, kindJob, kindEval, kindAlloc, kindVersion = 0, 1, 3, 4, 9
	dir, backup := upstreamtest.NewDir(b, history("jobs")), upstreamtest.Backups(b, history("jobs"))[0]
	dir.Keep(b, 1, backup.Index)
	path := dir.Path(dir.AddSnapshot(b, backup) + "/state.bin")
	encoded, err := os.ReadFile(path)
	must.NoError(b, err)

	// All are copies of one with a port, a service and an identity.
	samples := map[byte]object{}
	for rest := encoded[1:]; len(rest) > 0; {
		var record codec.Raw
		must.NoError(b, codec.NewDecoderBytes(rest[1:], new(codec.MsgpackHandle)).Decode(&record))
		if body := decoded(b, record); rest[0] == kindNode || body["JobID"] == "web" && body["ClientStatus"] != "complete" {
			samples[rest[0]] = body
		}
		rest = rest[1+len(record):]
	}
	node, eval, alloc := samples[kindNode], samples[kindEval], samples[kindAlloc]
	job := alloc["Job"].(object)
	id := func(i int) string { return fmt.Sprintf("%08x-0000-0000-0000-000000000000", uint32(i)*2654435761) }
	add := func(kind byte, record object) { encoded = append(encoded, command(b, kind, record)...) }
	for i := range allocs {
		name := fmt.Sprint("job", i%jobs)
		job["ID"], alloc["JobID"], eval["JobID"], node["ID"], eval["ID"], alloc["ID"], alloc["NodeID"] = name, name, name, id(i), id(i), id(i), id(i%nodes)
		if i < nodes {
			add(kindNode, node)
		}
		if i < jobs {
			add(kindJob, job)
			add(kindVersion, job)
			add(kindEval, eval)
		}
		add(kindAlloc, alloc)
	}
	dir.AddState(b, backup.Meta, encoded)
	var tail [][]byte
	for i := range entries / 2 {
		eval["ID"] = id(jobs + i)
		tail = append(tail, command(b, clientReport, object{"Alloc": []object{{"ID": id(i), "ClientStatus": "running", "TaskStates": alloc["TaskStates"]}}}), command(b, 6, object{"Evals": []object{eval}}))
	}
	dir.Append(b, tail...)
	b.SetBytes(int64(len(encoded)))
	encoded = nil
	for b.Loop() {
		must.NotNil(b, view(b, dir).Alloc(id(allocs-1)))
	}
}
