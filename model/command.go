package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/drover/drover/internal/measure"
)

// commandFormat is the first byte of every raft entry.
const commandFormat = 1

// Command is one change to the state. commandKinds lists them all.
type Command interface{ isCommand() }

type command struct{}

func (command) isCommand() {}

// Stamp is all that applying a command takes from outside the state. The leader
// writes it, so that every server gets the same times and IDs.
type Stamp struct {
	Time time.Time
	// Seed is the source of the IDs that the command needs.
	Seed string
}

type envelope struct {
	Stamp
	Body Command
}

// Raft's log and encoding/json both write what they cannot read back: more than
// 64 MiB, and more than 10,000 levels. One such entry would stop every server for good.
const (
	maxEntryBytes = 32 << 20
	maxEntryDepth = 128
)

// EncodeCommand returns the raft entry for a command, which must be a pointer.
func EncodeCommand(stamp Stamp, cmd Command) ([]byte, error) {
	number, _, known := kindOf(reflect.TypeOf(cmd).Elem())
	if !known {
		return nil, fmt.Errorf("%T has no command kind", cmd)
	}
	body, err := json.Marshal(envelope{stamp, cmd})
	if err != nil {
		return nil, fmt.Errorf("encoding %T: %w", cmd, err)
	}
	if len(body) > maxEntryBytes {
		return nil, Invalid.Errorf("the write takes %d bytes as JSON; the limit is %d MiB", len(body), maxEntryBytes>>20)
	}
	if depth := measure.JSON(body).Depth; depth > maxEntryDepth {
		return nil, Invalid.Errorf("the write nests %d levels deep; the limit is %d", depth, maxEntryDepth)
	}
	return append([]byte{commandFormat, number}, body...), nil
}

// DecodeStored reads the JSON of a raft entry or a snapshot's record. It refuses
// an unknown field, since a server that dropped it would differ from the others.
func DecodeStored[T any](encoded []byte, value *T) error {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
}

// DecodeCommand reads a raft entry.
func DecodeCommand(entry []byte) (Stamp, Command, error) {
	if len(entry) < 2 || entry[0] != commandFormat {
		return Stamp{}, nil, fmt.Errorf("the entry is not in command format %d; was it written by a newer Drover?", commandFormat)
	}
	kind, known := commandKinds[entry[1]]
	if !known {
		return Stamp{}, nil, fmt.Errorf("command kind %d is unknown; it was written by a newer Drover, so upgrade this server", entry[1])
	}
	decoded := envelope{Body: reflect.New(kind.Type).Interface().(Command)}
	if err := DecodeStored(entry[2:], &decoded); err != nil {
		return Stamp{}, nil, fmt.Errorf("decoding %s: %w; was it written by a newer Drover?", kind.Name(), err)
	}
	return decoded.Stamp, decoded.Body, nil
}

// Outcome is what applying a command did.
type Outcome struct {
	Index uint64
	// EvalIDs are the evaluations that it created.
	EvalIDs []string
	// Job is the job that it registered or stopped, as it now stands.
	Job *Job
	// Variable is the variable that it wrote.
	Variable *Variable
	// Refused counts the plans that were out of date.
	Refused int
}

// EvalID is the first evaluation that the command created, or "".
func (o Outcome) EvalID() string {
	if len(o.EvalIDs) == 0 {
		return ""
	}
	return o.EvalIDs[0]
}
