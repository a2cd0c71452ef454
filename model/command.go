package model

import (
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

// commandKinds gives each command its second byte. A number is never reused.
var commandKinds = map[byte]reflect.Type{
	1:  reflect.TypeFor[RegisterJob](),
	2:  reflect.TypeFor[StopJob](),
	3:  reflect.TypeFor[EvaluateJob](),
	4:  reflect.TypeFor[MarkJobStable](),
	5:  reflect.TypeFor[TagJobVersion](),
	6:  reflect.TypeFor[RecordScaling](),
	7:  reflect.TypeFor[CommitPlans](),
	8:  reflect.TypeFor[TransitionAllocs](),
	9:  reflect.TypeFor[ReportAllocs](),
	10: reflect.TypeFor[RegisterNode](),
	11: reflect.TypeFor[ExpireNodes](),
	12: reflect.TypeFor[EvaluateNode](),
	13: reflect.TypeFor[PurgeNode](),
	14: reflect.TypeFor[SetNodeEligibility](),
	15: reflect.TypeFor[SetNodeDrain](),
	16: reflect.TypeFor[FinishDrain](),
	17: reflect.TypeFor[SetDeploymentStatus](),
	18: reflect.TypeFor[PromoteDeployment](),
	19: reflect.TypeFor[SetAllocHealth](),
	20: reflect.TypeFor[Collect](),
	21: reflect.TypeFor[PutNamespace](),
	22: reflect.TypeFor[DeleteNamespace](),
	23: reflect.TypeFor[PutNodePool](),
	24: reflect.TypeFor[DeleteNodePool](),
	25: reflect.TypeFor[InitCluster](),
	26: reflect.TypeFor[SetSchedulerConfig](),
	27: reflect.TypeFor[SetAutopilotConfig](),
}

// defineCommand adds a kind to commandKinds, from the file that declares the
// command. Volumes have 40 to 69, variables and keys 70 to 89, services 90 to 99.
func defineCommand[T any](kind byte) struct{} {
	if taken, ok := commandKinds[kind]; ok {
		panic(fmt.Sprintf("command kind %d is taken by %s", kind, taken))
	}
	commandKinds[kind] = reflect.TypeFor[T]()
	return struct{}{}
}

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
	for kind, commandType := range commandKinds {
		if commandType != reflect.TypeOf(cmd).Elem() {
			continue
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
		return append([]byte{commandFormat, kind}, body...), nil
	}
	return nil, fmt.Errorf("%T has no command kind", cmd)
}

// DecodeCommand reads a raft entry.
func DecodeCommand(entry []byte) (Stamp, Command, error) {
	if len(entry) < 2 || entry[0] != commandFormat {
		return Stamp{}, nil, fmt.Errorf("the entry is not in command format %d; was it written by a newer Drover?", commandFormat)
	}
	commandType, known := commandKinds[entry[1]]
	if !known {
		return Stamp{}, nil, fmt.Errorf("command kind %d is unknown; it was written by a newer Drover, so upgrade this server", entry[1])
	}
	decoded := envelope{Body: reflect.New(commandType).Interface().(Command)}
	if err := json.Unmarshal(entry[2:], &decoded); err != nil {
		return Stamp{}, nil, fmt.Errorf("decoding %s: %w", commandType.Name(), err)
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
