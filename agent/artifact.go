package agent

import (
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/artifact"
)

var _ = addProvider(stageArtifacts, func(a *agent, _ *provide.Node) (*provide.Provider, error) {
	c := a.config.Artifact
	return artifact.Provider(artifact.Config{
		AllowOutsideLinks: c.DisableInspection, Environment: c.Environment,
		Limits: artifact.Limits{
			HTTPTimeout: c.HTTPReadTimeout, GitTimeout: c.GitTimeout, HgTimeout: c.HgTimeout,
			HTTPBytes: int64(c.HTTPMaxSize), UnpackedBytes: int64(c.DecompressionSizeLimit), UnpackedFiles: c.DecompressionFileCountLimit,
		},
	}), nil
})
