package config

// Access configures what users may do inside running tasks.
type Access struct {
	// DisableRemoteExec refuses "alloc exec" and actions on this node.
	DisableRemoteExec bool
}

var _ = addSection(section{client: func(l *loader) keys {
	return keys{"disable_remote_exec": setting(&l.config.Access.DisableRemoteExec, boolean)}
}})
