package operator

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"strconv"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/nomad/consensus/archive"
)

// saveSnapshot packs the archive in memory first, since its digest is a header.
func (d Deps) saveSnapshot(r *httpapi.Request) (any, error) {
	replica := d.Replica
	if !r.Flag("stale") {
		if err := replica.Barrier(); err != nil {
			return nil, err
		}
	}
	var archive bytes.Buffer
	index, err := replica.SaveArchive(&archive)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(archive.Bytes())
	r.SetIndex(index)
	r.Writer.Header().Set("Digest", "sha-256="+base64.StdEncoding.EncodeToString(sum[:]))
	r.Writer.Header().Set("Content-Length", strconv.Itoa(archive.Len()))
	r.StartStream("application/x-gzip")
	_, err = archive.WriteTo(r.Writer)
	return nil, err
}

func (d Deps) restoreSnapshot(r *httpapi.Request) (any, error) {
	saved, err := archive.Read(r.Raw.Body)
	if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	d.Logger.Warn("restoring a snapshot", "created", saved.Created, "index", saved.Index)
	if err := d.Replica.Restore(saved); err != nil {
		return nil, err
	}
	r.SetIndex(r.View().AppliedIndex())
	return nil, nil
}
