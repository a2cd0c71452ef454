package admit

import (
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

func checkArtifacts(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		for i, artifact := range task.Artifacts {
			checkArtifact(at.InTask(task).InNth("artifact", i), artifact)
		}
	}
}

func checkArtifact(at diag.Scope, artifact *api.TaskArtifact) {
	at.Require("source", *artifact.GetterSource)
	at.OneOf("mode", *artifact.GetterMode, "any", "file", "dir")
	if kind, _, found := strings.Cut(*artifact.GetterSource, ":"); found && slices.Contains([]string{"s3", "gcs", "gs", "smb", "file"}, kind) {
		at.Refuse("source", "is not supported: Drover downloads from http, https, git and hg, not from %s", kind)
	}
	if target := path.Join("task", *artifact.RelativeDest); target == ".." || strings.HasPrefix(target, "../") {
		at.Refuse("destination", "%s leads out of the allocation's directory", diag.Quote(*artifact.RelativeDest))
	}
	if checksum, given := artifact.GetterOptions["checksum"]; given && !strings.Contains(checksum, "${") {
		checkChecksum(at, strings.TrimSpace(checksum))
	}
}

func checkChecksum(at diag.Scope, checksum string) {
	kind, digest, _ := strings.Cut(checksum, ":")
	if kind == "file" {
		return
	}
	size := map[string]int{"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}[kind]
	if decoded, err := hex.DecodeString(digest); size == 0 {
		at.Refuse("options.checksum", "must start with md5:, sha1:, sha256:, sha512: or file:")
	} else if err != nil || len(decoded) != size {
		at.Refuse("options.checksum", "must have %d hexadecimal digits after %s:", 2*size, kind)
	}
}
