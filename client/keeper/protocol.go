package keeper

import (
	"errors"

	"github.com/drover/drover/client/driver"
)

// protocol rises when an older keeper would misread or ignore part of a
// request. Messages are gob, which unlike JSON keeps every byte of an argument.
const protocol = 3

// oldestProtocol is that of the oldest keeper that is not killed. It serves until a request needs a newer one.
const oldestProtocol = 2

type operation string

const (
	opHello   operation = "hello"
	opPing    operation = "ping"
	opGoodbye operation = "goodbye"
	// opCancel abandons the request that has the same Seq.
	opCancel  operation = "cancel"
	opStart   operation = "start"
	opInspect operation = "inspect"
	opWait    operation = "wait"
	opSignal  operation = "signal"
	opKill    operation = "kill"
	opDestroy operation = "destroy"
	// opAdopt takes in a task that upstream started, and opResume says that upstream no longer reads its output.
	opAdopt  operation = "adopt"
	opResume operation = "resume"
	// opLocate asks where a running task is.
	opLocate operation = "locate"
	// opShare gives the cores of the tasks that reserve none.
	opShare operation = "share"
)

type request struct {
	Seq    uint64
	Op     operation
	Task   driver.TaskID
	Spec   Spec
	Signal string
	// Binary, in a hello, identifies the agent's executable.
	Binary string
	Shared driver.SharedCores
}

// response answers the request with the same Seq, or carries only a Warning.
type response struct {
	Seq     uint64
	Status  driver.Status
	Err     string
	Invalid bool
	// Protocol answers a hello.
	Protocol int
	// Leaving answers a goodbye: the keeper exits when the connection closes.
	Leaving bool
	Warning string
	// Record, as JSON, and Env answer a locate. Env is nil for an adopted task.
	Record []byte
	Env    []string
}

func failure(err error) response {
	return response{Err: err.Error(), Invalid: errors.Is(err, driver.ErrInvalidTask)}
}

func (r response) err() error {
	switch {
	case r.Err == "":
		return nil
	case r.Invalid:
		return Invalid(errors.New(r.Err))
	default:
		return errors.New(r.Err)
	}
}

// Invalid marks err as a driver.ErrInvalidTask and leaves its text as it is.
func Invalid(err error) error { return invalidError{err} }

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, driver.ErrInvalidTask} }
