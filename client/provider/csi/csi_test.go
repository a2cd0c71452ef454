package csi

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const allocID = "01234567-89ab-cdef-0123-456789abcdef"

func TestTurnOutlastsCallerThatGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all volumeLocks
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		ctx, done, err := all.lock(impatient, volumeKey{externalID: "a"})
		must.NoError(t, err)
		err = runToCompletion(ctx, func(ctx context.Context) error {
			retry.Sleep(ctx, time.Minute)
			return nil
		})
		done()
		must.Eq(t, codes.DeadlineExceeded, codeOf(err))

		for _, next := range []struct {
			volume string
			at     time.Duration
		}{{"b", time.Second}, {"a", time.Minute}} {
			_, done, err = all.lock(t.Context(), volumeKey{externalID: next.volume})
			must.NoError(t, err)
			must.Eq(t, next.at, time.Since(start))
			done()
		}
	})
}

func TestErrorsHideSecretsAndFlags(t *testing.T) {
	request := &spec.NodeStageVolumeRequest{
		Secrets:          map[string]string{"key": "hunter2"},
		VolumeCapability: capability(model.CSICapability{AccessMode: "single-node-writer", MountFlags: []string{"ro", "password=sesame"}}),
	}
	err := guardCall(t.Context(), "/csi.v1.Node/NodeStageVolume", request, nil, nil, func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
		return status.Error(codes.Internal, "error:\nmount -o password=sesame with hunter2: sesame is wrong")
	})
	must.EqError(t, err, "NodeStageVolume: Internal: error: mount -o [REDACTED] with [REDACTED]: [REDACTED] is wrong")
}

func TestEveryAccessModeIsKnown(t *testing.T) {
	for name, want := range map[api.CSIVolumeAccessMode]spec.VolumeCapability_AccessMode_Mode{
		api.CSIVolumeAccessModeSingleNodeReader:      spec.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY,
		api.CSIVolumeAccessModeSingleNodeWriter:      spec.VolumeCapability_AccessMode_SINGLE_NODE_WRITER,
		api.CSIVolumeAccessModeMultiNodeReader:       spec.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY,
		api.CSIVolumeAccessModeMultiNodeSingleWriter: spec.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER,
		api.CSIVolumeAccessModeMultiNodeMultiWriter:  spec.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER,
	} {
		got := capability(model.CSICapability{AccessMode: name, AttachmentMode: api.CSIVolumeAttachmentModeBlockDevice})
		must.Eq(t, want, got.AccessMode.Mode)
		must.NotNil(t, got.GetBlock())
	}
}

func TestSocketPathIsKeptShort(t *testing.T) {
	must.Eq(t, "/data/csi/plugins/"+allocID, layout("/data/csi").socketDir(allocID, 0))
	must.Eq(t, "/data/csi/plugins/"+allocID+"-1", layout("/data/csi").socketDir(allocID, 1))
	longest := layout("/" + strings.Repeat("d", maxSocketPath-len("//plugins/"+allocID+"/csi.sock")))
	must.Eq(t, allocID, filepath.Base(longest.socketDir(allocID, 0)))
	must.Eq(t, allocID[:8], filepath.Base((longest+"d").socketDir(allocID, 0)))
}

func TestNamesStayOneElement(t *testing.T) {
	for name, want := range map[string]string{"db[0]": "db[0]", "..": "%2E%2E", "../a": "..%2Fa", "..%2Fa": "..%252Fa"} {
		must.Eq(t, want, fileName(name))
	}
}

func TestRemovingMountPointKeepsFiles(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{"per-alloc/a/empty/rw", "per-alloc/a/full/rw/data"} {
		must.NoError(t, makeBelow(dir, path))
	}
	must.NoError(t, removeBelow(dir, "per-alloc/a/empty/rw", 2))
	must.NoError(t, removeBelow(dir, "per-alloc/a/full/rw", 2))
	must.DirExists(t, filepath.Join(dir, "per-alloc/a/full/rw/data"))
	_, err := os.Stat(filepath.Join(dir, "per-alloc/a/empty"))
	must.ErrorIs(t, err, os.ErrNotExist)
}
