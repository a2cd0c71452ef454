package admit

import (
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`artifact` from http, https, git and hg; S3, GCS and SMB sources are refused", fields: "Task.Artifacts TaskArtifact.GetterSource GetterOptions GetterHeaders GetterMode GetterInsecure RelativeDest Chown"},
})

var _ = checksGroups(func(p place, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		for i, artifact := range task.Artifacts {
			checkArtifact(p.inTask(task).inNth("artifact", i), artifact)
		}
	}
})

func checkArtifact(p place, artifact *api.TaskArtifact) {
	p.require("source", *artifact.GetterSource)
	p.oneOf("mode", *artifact.GetterMode, "any", "file", "dir")
	if kind, _, found := strings.Cut(*artifact.GetterSource, ":"); found && slices.Contains([]string{"s3", "gcs", "gs", "smb", "file"}, kind) {
		p.refuse("source", "is not supported: Drover downloads from http, https, git and hg, not from %s", kind)
	}
	if target := path.Join("task", *artifact.RelativeDest); target == ".." || strings.HasPrefix(target, "../") {
		p.refuse("destination", "%s leads out of the allocation's directory", quote(*artifact.RelativeDest))
	}
	if checksum, given := artifact.GetterOptions["checksum"]; given && !strings.Contains(checksum, "${") {
		checkChecksum(p, strings.TrimSpace(checksum))
	}
}

func checkChecksum(p place, checksum string) {
	kind, digest, _ := strings.Cut(checksum, ":")
	if kind == "file" {
		return
	}
	size := map[string]int{"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}[kind]
	if decoded, err := hex.DecodeString(digest); size == 0 {
		p.refuse("options.checksum", "must start with md5:, sha1:, sha256:, sha512: or file:")
	} else if err != nil || len(decoded) != size {
		p.refuse("options.checksum", "must have %d hexadecimal digits after %s:", 2*size, kind)
	}
}
