package config

import (
	"github.com/drover/drover/internal/schema"
)

// Access configures what users may do inside running tasks.
type Access struct {
	// DisableRemoteExec refuses "alloc exec" and actions on this node.
	DisableRemoteExec bool
}

var _ = addSection(section{client: func(l *loader) schema.Keys {
	return schema.Keys{"disable_remote_exec": schema.NonZero(&l.config.Access.DisableRemoteExec, schema.Bool)}
}})
