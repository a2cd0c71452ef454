package nomad

// IdentityConfig is the server's part in keys and workload identities.
type IdentityConfig struct{}

// keyring is what a server keeps in memory of the root keys. Its zero value is ready.
type keyring struct{}
