package nomad_test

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
	"github.com/drover/drover/rpc"
)

const csiFlag = "password=sesame"

func (w *csiWorld) filesWithSecrets() (paths []string) {
	must.NoError(w.t, filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(csiSecret)) || bytes.Contains(content, []byte(csiFlag)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestPlainSecretsAreEncryptedAndFollowTheKeys(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		alloc := w.a.mount("job")
		must.SliceEmpty(w.t, w.filesWithSecrets())

		// This is how 0.1.0 stores a volume.
		old := *w.view().CSIVolume(csiDisk)
		old.Sealed, old.Secrets, old.MountFlags = nil, map[string]string{"key": csiSecret}, []string{csiFlag}
		_, err := w.server.Core.Apply(&model.PutCSIVolume{Volume: &old})
		must.NoError(w.t, err)
		pass(sec)
		must.False(w.t, w.view().HasUnsealedCSISecrets())
		must.SliceEmpty(w.t, w.filesWithSecrets())
		w.restartServer(0)
		pass(5 * sec)

		first := w.view().ActiveRootKey().ID
		_, err = w.server.Keyring.RotateRootKey(false, time.Time{})
		must.NoError(w.t, err)
		_, err = w.server.Keyring.RemoveRootKey(first, false)
		must.ErrorContains(w.t, err, `the secrets of CSI volume "disk"`)
		_, err = w.server.Keyring.RemoveRootKey(first, true)
		must.NoError(w.t, err)
		last, err := w.server.Keyring.RotateRootKey(true, time.Time{})
		must.NoError(w.t, err)
		pass(sec)
		must.Eq(w.t, last.ID, w.view().CSIVolume(csiDisk).Sealed.KeyID)
		must.Eq(w.t, last.ID, w.view().CSIAttachment(csiDisk, "a").Sealed.KeyID)

		answer, err := rpc.ClaimVolume.Call(w.ctx, w.a.invoke, &rpc.CSIClaimRequest{AllocID: alloc.ID, Name: "data"})
		must.NoError(w.t, err)
		must.Eq(w.t, api.CSISecrets{"key": csiSecret}, answer.Mount.Secrets)
		must.Eq(w.t, []string{csiFlag}, answer.Mount.Capability.MountFlags)
		must.Eq(w.t, "a", answer.Mount.PublishContext["device"])
	})
}
