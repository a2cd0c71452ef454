package consensus

import (
	"bytes"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
)

// advertise has gossip say that a server knows only this version, from now on or from its start.
func (w *world) advertise(name string, version model.ClusterVersion) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.versions[name] = version
}

func withVersion(member Member, version model.ClusterVersion) Member {
	member.Tags = maps.Clone(member.Tags)
	member.Tags[tagVersion] = strconv.Itoa(int(version))
	return member
}

func awaitLatest(t *testing.T, servers ...*server) {
	t.Helper()
	for _, s := range servers {
		await(t, s.config.Name+" to have the latest version", func() bool { return s.version.current() == model.LatestVersion })
	}
}

// oldTrio returns a cluster, its leader first, whose servers are all listed as old.
func (w *world) oldTrio(edits ...func(*Config)) []*server {
	for _, name := range []string{"a", "b", "c"} {
		w.advertise(name, model.FirstVersion)
	}
	return w.trio(edits...)
}

func TestNewClusterHasTheLatestVersionBeforeItsFirstRequest(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		must.Eq(t, model.LatestVersion, w.trio()[0].version.current())
	})
}

func TestNewCommandWaitsForTheLastServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.oldTrio()
		newCommand := func(on *server) error {
			_, err := on.Submit(&model.SetClusterVersion{Version: model.LatestVersion})()
			return err
		}
		err := newCommand(s[0])
		must.Eq(t, model.Conflict, model.KindOf(err))
		must.ErrorContains(t, err, s[1].Self().Name)
		must.ErrorContains(t, err, s[2].Self().Name)
		must.ErrorIs(t, newCommand(s[1]), model.ErrNoLeader)

		// A server that is down still has to read the log when it returns.
		w.advertise(s[1].config.Name, model.LatestVersion)
		w.end(s[2], statusFailed)
		time.Sleep(stabilization)
		must.ErrorContains(t, newCommand(s[0]), "upgrade server "+s[2].config.memberName()+" first: SetClusterVersion needs")
		must.Eq(t, model.FirstVersion, s[0].version.current())
		s[0].write(t, "old commands go on")

		w.advertise(s[2].config.Name, model.LatestVersion)
		must.NoError(t, newCommand(s[0]))
		awaitLatest(t, s[0], s[1])
	})
}

func TestVersionRisesByItselfAndEveryServerTakesASnapshot(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.oldTrio(onDisk(t))
		index := s[0].write(t, "before")
		for _, each := range s {
			w.advertise(each.config.Name, model.LatestVersion)
		}
		awaitLatest(t, s...)
		for _, each := range s {
			await(t, each.config.Name+"'s snapshot", func() bool {
				taken, err := each.storage.snapshots.List()
				return err == nil && len(taken) == 1 && taken[0].Index > index
			})
		}
	})
}

func TestVersionRisesOnceTheLastOldServerIsRemoved(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.oldTrio()
		w.advertise(s[1].config.Name, model.LatestVersion)
		w.end(s[2], statusLeft)
		awaitLatest(t, s[0], s[1])
	})
}

func TestOldServerIsNotAddedUntilItIsUpgraded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.trio()
		w.advertise("d", model.FirstVersion)
		late := w.start("d", 0)
		time.Sleep(time.Minute)
		must.Len(t, 3, s[0].Peers())

		w.advertise("d", model.LatestVersion)
		s[0].awaitVoters(t, append(s, late)...)
	})
}

func TestSnapshotOfANewerVersionWaitsForTheLastServer(t *testing.T) {
	var newer, older *archive.Archive
	inWorld(t, func(t *testing.T, w *world) {
		var err error
		newer, err = archive.Read(bytes.NewReader(saved(t, w.trio()[0])))
		must.NoError(t, err)
	})
	inWorld(t, func(t *testing.T, w *world) {
		s := w.oldTrio()
		var err error
		older, err = archive.Read(bytes.NewReader(saved(t, s[0])))
		must.NoError(t, err)
		must.Eq(t, model.FirstVersion, older.Version)
		s[0].write(t, "kept")
		must.ErrorContains(t, s[0].Restore(newer), "first, and also")
		must.True(t, s[0].has("kept"))

		for _, each := range s {
			w.advertise(each.config.Name, model.LatestVersion)
		}
		must.NoError(t, s[0].Restore(newer))
		awaitLatest(t, s...)

		// An old backup lets no old server in.
		w.advertise("d", model.FirstVersion)
		w.start("d", 0)
		must.NoError(t, s[0].Restore(older))
		time.Sleep(time.Minute)
		must.Len(t, 3, s[0].Peers())
		leaderOf(t, s...).write(t, "later")
		awaitWrite(t, "later", s...)
		awaitLatest(t, s...)
	})
}

func TestSnapshotOfThePresentVersionNeedsNoNewsOfEveryServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.trio()
		backup, err := archive.Read(bytes.NewReader(saved(t, s[0])))
		must.NoError(t, err)
		w.end(s[2], statusFailed)
		w.mu.Lock()
		delete(w.members, s[2].config.Name)
		w.mu.Unlock()
		must.NoError(t, s[0].Restore(backup))
	})
}
