package archive_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
)

func TestASnapshotWithoutItsKeysNeedsTheKeystore(t *testing.T) {
	const dir = "../../upstream/testdata/1.7.7/"
	packed, err := os.ReadFile(dir + "whole.snap")
	must.NoError(t, err)

	_, err = archive.Read(bytes.NewReader(packed))
	test.ErrorContains(t, err, "server/keystore")
	test.Eq(t, model.Invalid, model.KindOf(err))
	listed, err := archive.Inspect(bytes.NewReader(packed), nil)
	must.NoError(t, err)
	test.Len(t, 2, listed.Upstream.Problems)

	converted, err := archive.Inspect(bytes.NewReader(packed), os.DirFS(dir+"keystore"))
	must.NoError(t, err)
	must.NoError(t, converted.Refusal())
	uploaded, err := archive.Read(converted.File())
	must.NoError(t, err)
	test.Eq(t, listed.Upstream.Index, uploaded.Index)
	test.True(t, uploaded.ACLsBootstrapped && uploaded.LacksAutopilot)
	test.Len(t, 1, uploaded.Servers)
}
