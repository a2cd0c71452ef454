package model

// HostVolume is a directory that a node offers to jobs by name.
type HostVolume struct {
	Path     string
	ReadOnly bool `json:",omitempty"`
	// ID is set for a dynamic volume.
	ID string `json:",omitempty"`
}
