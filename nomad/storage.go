package nomad

// StorageConfig is the server's part in volumes.
type StorageConfig struct{}

// storage is what a server keeps in memory about volumes. Its zero value is ready.
type storage struct{}
