package upstream

import "strings"

// The first byte of a connection to a server's RPC port says what follows.
const (
	OpensTLS     byte = 0x04
	OpensSession byte = 0x06
)

// PatientCalls begin the names of the calls that a client's templates and identities depend on. It waits
// for their answers without end, and can exit meanwhile. It cannot exit while any other call is open.
var PatientCalls = []string{"Variables.", "ServiceRegistration.GetService", "ServiceRegistration.List", "ACL.", "Alloc.SignIdentities"}

// AwaitsWrite reports whether a server refused a snapshot because raft's last entry is a change of its servers.
func AwaitsWrite(err error) bool { return says(err, "cannot take snapshot now") }

// AwaitsKeyring reports whether a server refused a call because a new cluster has no root key yet.
func AwaitsKeyring(err error) bool { return says(err, "keyring has not been initialized") }

// HasACLsOff reports whether a server refused a call about ACLs because its configuration lacks them.
func HasACLsOff(err error) bool { return says(err, "ACL support disabled") }

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }
