package model

import (
	"regexp"
	"strings"
	"time"
)

// Limits of variables and their locks.
const (
	// MaxVariableBytes bounds the names and values of one variable's items together.
	MaxVariableBytes = 64 << 10
	MinLockTTL       = 10 * time.Second
	MaxLockTTL       = 24 * time.Hour
)

// VariableKey names a variable.
type VariableKey struct {
	Namespace string
	Path      string
}

// Binding is the cipher's associated data, so that one variable's ciphertext cannot be read as another's.
func (k VariableKey) Binding() []byte { return []byte(k.Namespace + "\x00" + k.Path) }

// Variable is a set of items, which only a root key makes readable.
type Variable struct {
	VariableKey
	// Sealed is nil for a variable that was only ever a lock.
	Sealed *Sealed `json:",omitempty"`
	Lock   *Lock   `json:",omitempty"`

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  time.Time
	ModifyTime  time.Time
}

// Sealed is a variable's items or a volume's secrets, encrypted.
type Sealed struct {
	KeyID string
	Data  []byte
}

// Lock keeps everyone who lacks its ID from changing a variable.
type Lock struct {
	ID    string
	TTL   time.Duration
	Delay time.Duration
	// Index is the write that acquired it.
	Index uint64
}

// VariableConflict is the error of a write that a check index or a lock rules out.
type VariableConflict struct {
	// Current is nil if there is no such variable, or if its lock is the cause.
	Current *Variable
}

func (*VariableConflict) Error() string { return "the variable has changed or is locked" }

// Errors of the operations on a lock.
var (
	ErrNoVariable = NotFound.Errorf("variable doesn't exist")
	ErrNoLock     = Conflict.Errorf("variable doesn't hold a lock")
)

// PutVariable stores a variable, and may acquire its lock.
type PutVariable struct {
	command
	VariableKey
	// Sealed may be nil with Acquire, which then leaves the items as they are.
	Sealed *Sealed `json:",omitempty"`
	// CheckIndex is 0 for a variable that must not exist yet.
	CheckIndex *uint64 `json:",omitempty"`
	// LockID must match the lock of a locked variable.
	LockID string `json:",omitempty"`
	// Acquire has only its TTL and Delay. Without LockID, the lock gets a new ID.
	Acquire *Lock `json:",omitempty"`
}

// DeleteVariable deletes a variable, if it exists and is not locked.
type DeleteVariable struct {
	command
	VariableKey
	CheckIndex *uint64 `json:",omitempty"`
}

// ReleaseLock takes the lock off a variable.
type ReleaseLock struct {
	command
	VariableKey
	LockID string
	// LockIndex, if set, keeps an expiry from hitting a lock that was acquired again.
	LockIndex uint64 `json:",omitempty"`
}

// ResealVariables moves variables and CSI secrets to another key. Readers see no change,
// and whatever was written meanwhile is left alone.
type ResealVariables struct {
	command
	Variables  []Resealed
	CSISecrets []ResealedCSISecrets `json:",omitzero" since:"2"`
}

// Resealed is one variable's items under a new key.
type Resealed struct {
	VariableKey
	ModifyIndex uint64
	Sealed      *Sealed
}

const maxVariablePath = 128

var variablePath = regexp.MustCompile(`^[a-zA-Z0-9_~/-]+$`)

// CheckVariablePath says why a variable cannot have this path.
func CheckVariablePath(path string) error {
	if len(path) > maxVariablePath || !variablePath.MatchString(path) {
		return Invalid.Errorf("invalid path %q: a path has 1 to %d letters, digits and characters of -_~/", path, maxVariablePath)
	}
	parts := strings.Split(path, "/")
	switch {
	case parts[0] != "nomad":
		return nil
	case len(parts) > 1 && (parts[1] == "jobs" || parts[1] == "sentinel"):
		return nil
	case len(parts) == 3 && parts[1] == "job-templates":
		return nil
	}
	return Invalid.Errorf(`invalid path %q: "nomad" is reserved, except for "nomad/jobs" and "nomad/sentinel" with all below them, and "nomad/job-templates/NAME"`, path)
}
