package consensus

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

const plainSecret = "open-sesame"

var plainVolume = model.VolumeKey{Namespace: api.DefaultNamespace, ID: "disk"}

// storePlain stores a volume as 0.1.0 does.
func (s *server) storePlain(t *testing.T) {
	volume := &model.CSIVolume{}
	volume.VolumeKey, volume.Secrets = plainVolume, map[string]string{"key": plainSecret}
	_, err := s.Submit(&model.PutCSIVolume{Volume: volume})()
	must.NoError(t, err)
	must.NoError(t, s.raft.Snapshot().Error())
}

func (s *server) seal(t *testing.T) {
	key := model.RootKey{ID: "key", State: api.RootKeyStateActive}
	_, err := s.Submit(&model.AddRootKey{Key: key})()
	must.NoError(t, err)
	_, err = s.Submit(&model.ResealVariables{CSISecrets: []model.ResealedCSISecrets{{
		Volume: plainVolume, ModifyIndex: s.store.View().CSIVolume(plainVolume).ModifyIndex, Sealed: &model.Sealed{KeyID: key.ID},
	}}})()
	must.NoError(t, err)
}

func awaitScrub(t *testing.T, servers ...*server) {
	t.Helper()
	for _, s := range servers {
		await(t, s.config.Name+" to have no plain text", func() bool {
			time.Sleep(time.Second)
			return filepath.WalkDir(s.config.Dir, func(path string, _ fs.DirEntry, err error) error {
				if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(plainSecret)) {
					return fs.ErrExist
				}
				return err
			}) == nil
		})
	}
}

func TestALeaderThatIsDeposedAfterAScrubCatchesUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		s := w.trio(disk)
		s[0].storePlain(t)
		time.Sleep(time.Minute)
		s[0].seal(t)
		awaitScrub(t, s...)

		for _, other := range s[1:] {
			w.network.Cut(s[0].Self().Address(), other.Self().Address())
		}
		_, err := s[0].Submit(&model.PutNamespace{Namespace: api.Namespace{Name: "uncommitted"}})()
		must.Error(t, err)
		leaderOf(t, s[1:]...).write(t, "later")
		// A restart leaves it nothing but what is on its disk.
		w.end(s[0], statusFailed)
		w.network.Heal()
		s[0] = w.start(s[0].config.Name, 3, disk)
		awaitWrite(t, "later", s...)
		must.False(t, s[0].has("uncommitted"))
	})
}

func TestAServerThatMissedTheSealingIsScrubbed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		s := w.trio(disk)
		s[0].storePlain(t)
		time.Sleep(time.Minute)
		must.NoError(t, s[2].raft.Snapshot().Error())
		w.end(s[2], statusFailed)
		// With this entry gone, only a snapshot can bring the server up to date.
		_, err := s[0].Submit(&model.PutCSIVolume{Volume: s[0].store.View().CSIVolume(plainVolume)})()
		must.NoError(t, err)
		s[0].seal(t)
		awaitScrub(t, s[:2]...)

		back := w.start(s[2].config.Name, 3, disk)
		s[0].write(t, "later")
		awaitWrite(t, "later", back)
		awaitScrub(t, back)
	})
}

func TestAScrubGoesOnAfterARestart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		disk := onDisk(t)
		s := leaderOf(t, w.start("a", 1, disk))
		s.write(t, "before")
		s.storePlain(t)
		// The server gets as far as the note and the snapshot.
		s.fsm.sealed = func() { must.NoError(t, s.storage.stable.SetUint64(keyScrubDue, 1)) }
		s.seal(t)
		must.NoError(t, s.raft.Snapshot().Error())

		for range 2 {
			w.end(s, statusFailed)
			s = leaderOf(t, w.start("a", 1, disk))
			awaitScrub(t, s)
			must.True(t, s.has("before"))
			must.NotNil(t, s.store.View().CSIVolume(plainVolume).Sealed)
		}
	})
}
