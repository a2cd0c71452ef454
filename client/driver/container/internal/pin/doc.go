// Package pin bind-mounts a file of an allocation at a path that no task can reach,
// so that no task can swap it for a link before the engine mounts it.
package pin
