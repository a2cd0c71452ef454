package upstream

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// TestRecord in regression/snapshots makes the files of each.
var releases = []string{"1.7.7", "1.9.7", "1.11.3"}

var someMeta = Meta{Version: 1, Index: 1}

func recorded(t testing.TB, release, name string) []byte {
	packed, err := os.ReadFile(filepath.Join("testdata", release, name))
	must.NoError(t, err)
	return packed
}

func keystoreOf(release string) fs.FS {
	return os.DirFS(filepath.Join("testdata", release, "keystore"))
}

func recordedState(t testing.TB, release string) []byte {
	files, err := unpack(bytes.NewReader(recorded(t, release, "whole.snap")))
	must.NoError(t, err)
	return files[stateFile]
}

// reloaded is the state as a server gets it.
func reloaded(t *testing.T, snapshot *Snapshot) *state.Store {
	must.SliceEmpty(t, snapshot.Problems)
	var saved bytes.Buffer
	must.NoError(t, snapshot.State.View().Save(&saved))
	store := state.New()
	must.NoError(t, store.Restore(&saved))
	return store
}

func jobKey(id string) model.JobKey { return model.JobKey{Namespace: "default", ID: id} }

func TestRecordedSnapshotsBecomeState(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			snapshot, err := Read(bytes.NewReader(recorded(t, release, "whole.snap")), keystoreOf(release))
			must.NoError(t, err)
			store := reloaded(t, snapshot)
			v := store.View()
			test.Eq(t, snapshot.Index, v.AppliedIndex())
			test.Eq(t, api.SchedulerAlgorithmSpread, v.Settings().Scheduler.SchedulerAlgorithm)
			test.True(t, v.ACLsBootstrapped())
			for name, count := range map[string]int{
				"allocations": len(slices.Collect(v.AllocsByPrefix(""))), "evaluations": len(slices.Collect(v.EvalsByPrefix(""))),
				"jobs": len(slices.Collect(v.JobsByPrefix("*", ""))), "nodes": len(slices.Collect(v.NodesByPrefix(""))),
				"acl_tokens": len(slices.Collect(v.ACLTokens())), "variables": len(slices.Collect(v.VariablesByPrefix("*", ""))),
			} {
				test.Eq(t, snapshot.Sizes[name].Count, int64(count), test.Sprint(name))
			}
			checkJobs(t, v, release)
			checkAllocs(t, v)
			checkSecrets(t, v)
			checkVolumes(t, v, release)

			// A later version keeps the ID by which an autoscaler knows the policy.
			web := v.Job(jobKey("web"))
			_, err = store.Apply(snapshot.Index+1, model.Stamp{Time: time.Now()}, &model.StopJob{Job: web.JobKey, KeepVersions: 5})
			must.NoError(t, err)
			test.True(t, model.IsUUID(web.ScalingIDs["g"]))
			test.Eq(t, web.ScalingIDs, store.View().Job(web.JobKey).ScalingIDs)
		})
	}
}

func checkJobs(t *testing.T, v *state.View, release string) {
	versions := v.JobVersions(jobKey("web"))
	must.Len(t, 2, versions)
	test.True(t, versions[1].Stable)
	test.Eq(t, release != "1.7.7", value(versions[1].Tag).Name == "golden")
	test.Eq(t, "hello", v.JobSource(jobKey("web"), 0).Submission.VariableFlags["greeting"])
	test.Eq(t, "looked", v.JobActivity(jobKey("web")).ScalingEvents["g"][0].Message)
	test.False(t, v.JobActivity(jobKey("nightly")).LastLaunch.IsZero())
	test.Eq(t, 24*time.Hour, v.Job(jobKey("patient")).Group("g").Disconnect.LostAfter)

	child := v.Children(jobKey("on-demand"))[0]
	test.Eq(t, "payload", string(child.Spec.Payload))
	test.Eq(t, "once", child.DispatchToken())
	test.Eq(t, api.JobChildrenSummary{Dead: 1}, v.JobSummary(jobKey("on-demand")).Children)
	for id, status := range map[string]string{"web": model.JobRunning, "finished": model.JobDead, "retired": model.JobDead} {
		test.Eq(t, status, v.JobSummary(jobKey(id)).Status, test.Sprint(id))
	}
	test.Eq(t, 1, v.JobSummary(model.JobKey{Namespace: "team", ID: "shop/front-end"}).Groups["g"].Queued)
}

func checkAllocs(t *testing.T, v *state.View) {
	for id, want := range map[string][]string{
		"web": {"running", "running"}, "finished": {"complete"}, "flaky": {"failed", "failed"}, "moved": {"complete", "running"}, "lost": {"lost"}, "patient": {"unknown"},
	} {
		var got []string
		for _, alloc := range v.AllocsByJob(jobKey(id)) {
			got = append(got, alloc.ClientStatus())
		}
		test.SliceContainsAll(t, want, got, test.Sprint(id))
	}
	for _, alloc := range v.AllocsByJob(jobKey("web")) {
		test.Eq(t, alloc.Job.Version == 1, alloc.Canary)
		test.True(t, alloc.CountsAsHealthy())
		test.Eq(t, alloc.JobModifyIndex, v.Deployment(alloc.DeploymentID).JobModifyIndex)
		must.Len(t, 2, alloc.Resources.Ports)
		test.Eq(t, alloc.Job.Version == 0, alloc.Resources.Ports[0].Static && alloc.Resources.Ports[0].Value == 19999)
		test.Len(t, 1, alloc.Offered())
		test.NotNil(t, v.KeyUse(alloc.ID, v.ActiveRootKey().ID))
	}
	for _, alloc := range v.AllocsByJob(jobKey("flaky")) {
		test.True(t, alloc.Replaced() != (len(alloc.Reschedules) == 1))
	}
	old := v.AllocsByJob(jobKey("moved"))[0].Resources.Ports
	test.True(t, len(old) == 1 && old[0].Task == "main" && old[0].Value > 0 && old[0].HostIP == "127.0.0.1")
	test.Eq(t, model.Peak{CPU: 100, MemoryMB: 300}, v.AllocsByJob(jobKey("db"))[0].Resources.Peak)

	for node := range v.NodesByPrefix("") {
		held := 0
		for _, alloc := range v.AllocsByNode(node.ID) {
			if alloc.HoldsResources() {
				held++
			}
			test.True(t, node.Ready() || alloc.Released() || alloc.Disconnected(), test.Sprint(alloc.Name()))
		}
		test.Eq(t, int64(held), v.Usage(node.ID).Amounts[model.AllocSlots])
		test.Eq(t, node.Name == "client2", node.Drain != nil && node.Drain.IgnoreSystemJobs && node.Ineligible)
		if node.Name == "client1" {
			test.Eq(t, []int{22, 80, 81, 82}, node.ReservedPorts)
		}
	}
}

func checkSecrets(t *testing.T, v *state.View) {
	variable := v.Variable(model.VariableKey{Namespace: "team", Path: "app/db"})
	key := v.RootKey(variable.Sealed.KeyID)
	test.Eq(t, api.RootKeyStateInactive, key.State)
	aead, err := key.Cipher()
	must.NoError(t, err)
	plain, err := aead.Open(nil, nil, variable.Sealed.Data, variable.Binding())
	must.NoError(t, err)
	test.EqJSON(t, `{"password": "hunter2"}`, string(plain))
	lock := v.Variable(model.VariableKey{Namespace: "default", Path: "leader"}).Lock
	test.True(t, lock.TTL == time.Hour && lock.Delay == 20*time.Second)
}

func checkVolumes(t *testing.T, v *state.View, release string) {
	volume, db := v.CSIVolume(model.VolumeKey{Namespace: "default", ID: "disk"}), v.AllocsByJob(jobKey("db"))[0]
	test.Eq(t, "hunter2", volume.Secrets["password"])
	test.Eq(t, []string{"noatime"}, volume.MountFlags)
	test.Eq(t, "vol-disk", volume.ExternalID)
	test.Eq(t, model.ClaimTaken, v.CSIClaim(model.ClaimKey{AllocID: db.ID, Name: "data"}).Stage)
	attachment := v.CSIAttachment(volume.VolumeKey, db.NodeID)
	test.True(t, attachment.Stage == model.Attaching && attachment.ExternalNodeID == "client1" && !attachment.ReadOnly)
	test.SliceNotEmpty(t, v.CSIControllers(volume.PluginID))
	if release == "1.11.3" {
		offered := v.Node(db.NodeID).HostVolumes["scratch"]
		test.Len(t, 1, offered.Capabilities)
		test.Len(t, 1, v.DynamicVolumeUsers(v.DynamicVolume(offered.ID)))
	}
}

func TestAllThatWouldBeLostIsNamed(t *testing.T) {
	for _, release := range releases {
		snapshot, err := Read(bytes.NewReader(recorded(t, release, "refused.snap")), nil)
		must.NoError(t, err)
		want := []string{`auth method "sso"`, `binding rule "`, `job "meshed"`, `job "virtual"`}
		switch release {
		case "1.7.7":
			want = slices.Insert(want, 2, `root key "`, `root key "`)
		case "1.11.3":
			want = slices.Insert(want, 3, `job "stateful"`)
		}
		must.Nil(t, snapshot.State)
		must.Len(t, len(want), snapshot.Problems)
		for i, problem := range snapshot.Problems {
			test.StrHasPrefix(t, want[i], problem)
		}
	}
}

func TestAKeystoreMustHaveTheKeys(t *testing.T) {
	names, err := fs.Glob(keystoreOf("1.7.7"), "*")
	must.NoError(t, err)
	other, err := json.Marshal(wrappedKey{KEK: make([]byte, 32), DEK: make([]byte, 60)})
	must.NoError(t, err)
	snapshot, err := ReadState(someMeta, recordedState(t, "1.7.7"), fstest.MapFS{names[0]: {Data: other}})
	must.NoError(t, err)
	must.Len(t, 2, snapshot.Problems)
	test.StrContains(t, snapshot.Problems[0], "cannot be decrypted")
	test.StrContains(t, snapshot.Problems[1], "nor in the keystore")

	snapshot, err = ReadState(someMeta, recordedState(t, "1.7.7"), fstest.MapFS{strings.Replace(names[0], ".nks", ".transit.nks", 1): {}})
	must.NoError(t, err)
	test.StrContains(t, snapshot.Problems[0], `the key provider "transit"`)
}

type object = map[string]any

// edited returns the newest recorded state, with each record of one kind changed.
func edited(t *testing.T, kind recordKind, change func(object)) []byte {
	records, err := split(recordedState(t, "1.11.3"))
	must.NoError(t, err)
	out := bytes.NewBufferString("\x80")
	for _, each := range slices.Sorted(maps.Keys(records)) {
		for _, encoded := range records[each] {
			out.WriteByte(byte(each))
			if each != kind {
				out.Write(encoded)
				continue
			}
			handle := &codec.MsgpackHandle{}
			handle.MapType, handle.RawToString = reflect.TypeFor[object](), true
			var record object
			must.NoError(t, codec.NewDecoderBytes(encoded, handle).Decode(&record))
			change(record)
			must.NoError(t, codec.NewEncoder(out, handle).Encode(record))
		}
	}
	return out.Bytes()
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	wrapped := func(key object) object { return key["WrappedKeys"].([]any)[0].(object) }
	for want, encoded := range map[string][]byte{
		"records of type 99: there are 1":   append(recordedState(t, "1.11.3"), 99, 0x80),
		`does not know, in "Update.Later"`:  edited(t, kindJob, func(o object) { o["Update"].(object)["Later"] = 1 }),
		`its field "Priority" cannot be`:    edited(t, kindEval, func(o object) { o["Priority"] = "high" }),
		`its client status "asleep"`:        edited(t, kindAlloc, func(o object) { o["ClientStatus"] = "asleep" }),
		"it has no job":                     edited(t, kindAlloc, func(o object) { o["Job"] = nil }),
		`the key provider "awskms"`:         edited(t, kindKey, func(o object) { wrapped(o)["Provider"] = "awskms" }),
		"either that was redacted":          edited(t, kindKey, func(o object) { o["WrappedKeys"] = nil }),
		`"leader": it cannot be decrypted`:  edited(t, kindVariable, func(o object) { o["Data"] = strings.Repeat("x", 40) }),
		`root key "gone" is not in the`:     edited(t, kindVariable, func(o object) { o["KeyID"] = "gone" }),
		`policy "of-web": failed to parse`:  edited(t, kindPolicy, func(o object) { o["Rules"] = "{" }),
		"quota is a feature of upstream's":  edited(t, kindNamespace, func(o object) { o["Quota"] = "small" }),
		"whose name at the storage provide": edited(t, kindNode, func(o object) { o["CSINodePlugins"] = nil }),
	} {
		snapshot, err := ReadState(someMeta, encoded, nil)
		must.NoError(t, err)
		test.Nil(t, snapshot.State)
		test.StrContains(t, strings.Join(snapshot.Problems, "\n"), want)
	}
}

func readEdited(t *testing.T, kind recordKind, change func(object)) *state.View {
	snapshot, err := ReadState(someMeta, edited(t, kind, change), nil)
	must.NoError(t, err)
	return reloaded(t, snapshot).View()
}

func TestEmptyFieldsOfOtherReleasesPass(t *testing.T) {
	v := readEdited(t, kindJob, func(o object) { o["Later"] = object{"A": 0, "B": []any{"", nil, false}} })
	test.NotNil(t, v.Job(jobKey("web")))
}

func TestANodeKeepsItsSecret(t *testing.T) {
	for node := range readEdited(t, kindNode, func(o object) { o["SecretID"] = "secret" }).NodesByPrefix("") {
		test.Eq(t, model.Hash("secret"), node.SecretHash)
	}
}

func TestAClaimThatOutlivedItsAllocationIsReleased(t *testing.T) {
	v := readEdited(t, kindAlloc, func(o object) { o["ClientStatus"] = "complete" })
	test.Len(t, 1, v.AbandonedCSIClaims())

	v = readEdited(t, kindNode, func(o object) { o["Status"] = "down" })
	test.SliceEmpty(t, v.AbandonedCSIClaims())
	test.Eq(t, model.Detaching, v.DueCSIAttachments()[0].Stage)
}

func TestDamageAndExcessAreRefused(t *testing.T) {
	good := recorded(t, "1.11.3", "whole.snap")
	repacked := func(name string, size int64, content string) []byte {
		files, err := unpack(bytes.NewReader(good))
		must.NoError(t, err)
		delete(files, name)
		var out bytes.Buffer
		packer := gzip.NewWriter(&out)
		entries := tar.NewWriter(packer)
		for each, body := range files {
			must.NoError(t, entries.WriteHeader(&tar.Header{Name: each, Size: int64(len(body))}))
			_, err = entries.Write(body)
			must.NoError(t, err)
		}
		must.NoError(t, entries.WriteHeader(&tar.Header{Name: name, Size: size}))
		_, err = entries.Write([]byte(content))
		must.NoError(t, err)
		_ = entries.Close() // it is short on purpose if size is larger
		must.NoError(t, packer.Close())
		return out.Bytes()
	}
	for want, bad := range map[string][]byte{
		"unexpected EOF":         good[:len(good)-3],
		"not match its checksum": repacked(stateFile, 1, "\x80"),
		"is larger than":         repacked(stateFile, maxStateBytes+1, ""),
		"unexpected file":        repacked("more", 0, ""),
	} {
		_, err := Read(bytes.NewReader(bad), nil)
		test.ErrorContains(t, err, want)
	}
	for want, bad := range map[string]string{
		"nested more than": "\x80\x01" + strings.Repeat("\x91", 1000) + "\x00",
		"cut short":        "\x80\x01\xdd\xff\xff\xff\xff",
		"unknown type":     "\x80\x01\xc1",
		"unknown release":  "\x81\xa1V\x02",
	} {
		_, err := ReadState(someMeta, []byte(bad), nil)
		test.ErrorContains(t, err, want)
	}
	_, err := decode[[]api.Job](new(decoder), append([]byte("\xdd\x00\x10\x00\x00"), make([]byte, 1<<20)...))
	test.ErrorContains(t, err, "bytes of memory")
}

// FuzzRecords puts records after a sound state, since small inputs fuzz best.
// Whatever is accepted must be a state that a server can load.
func FuzzRecords(f *testing.F) {
	records, err := split(recordedState(f, "1.11.3"))
	must.NoError(f, err)
	base := []byte{0x80}
	for kind, all := range records {
		f.Add(append([]byte{byte(kind)}, all[0]...))
		if slices.Contains([]recordKind{kindNamespace, kindPool, kindKey, kindNode, kindCSIPlugin}, kind) {
			for _, record := range all {
				base = append(append(base, byte(kind)), record...)
			}
		}
	}
	f.Fuzz(func(t *testing.T, more []byte) {
		if snapshot, err := ReadState(someMeta, slices.Concat(base, more), nil); err == nil && snapshot.State != nil {
			reloaded(t, snapshot)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(recorded(f, "1.9.7", "whole.snap"))
	f.Fuzz(func(t *testing.T, packed []byte) {
		if snapshot, err := Read(bytes.NewReader(packed), nil); err == nil {
			must.Eq(t, snapshot.State == nil, len(snapshot.Problems) > 0)
		}
	})
}
