package upstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/drover/drover/client/handover"
)

// AskExit is a handover.AskExit. An executor answers as often as it is asked.
func AskExit(ctx context.Context, socket string) (handover.Exit, error) {
	answer, err := callHelper(ctx, socket, "/hashicorp.nomad.plugins.executor.proto.Executor/Wait")
	if err != nil {
		return handover.Exit{}, fmt.Errorf("asking upstream's executor: %w", err)
	}
	return parseExit(answer)
}

func parseExit(answer []byte) (handover.Exit, error) {
	const (
		process                       = 1
		code, signal, when, oomKilled = 2, 3, 4, 5
		seconds, nanoseconds          = 1, 2
	)
	outer, outerErr := parseWire(answer)
	state, stateErr := parseWire(outer.messages[process])
	stamp, stampErr := parseWire(state.messages[when])
	if err := errors.Join(outerErr, stateErr, stampErr); err != nil {
		return handover.Exit{}, fmt.Errorf("reading the answer of upstream's executor: %w", err)
	} else if len(outer.messages[process]) == 0 {
		return handover.Exit{}, errors.New("upstream's executor does not say how its task ended")
	}
	exit := handover.Exit{Code: int(int32(state.numbers[code])), Signal: int(int32(state.numbers[signal])), OOMKilled: state.numbers[oomKilled] != 0}
	if exit.Signal > 0 {
		exit.Code = 128 + exit.Signal
	}
	if at := int64(stamp.numbers[seconds]); at > 0 {
		exit.Time = time.Unix(at, int64(int32(stamp.numbers[nanoseconds]))).UTC()
	}
	return exit, nil
}

// wireFields are those of a protobuf message, by their numbers.
type wireFields struct {
	numbers  map[protowire.Number]uint64
	messages map[protowire.Number][]byte
}

func parseWire(data []byte) (wireFields, error) {
	fields := wireFields{map[protowire.Number]uint64{}, map[protowire.Number][]byte{}}
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return fields, protowire.ParseError(length)
		}
		_, _, tag := protowire.ConsumeTag(data)
		switch kind {
		case protowire.VarintType:
			fields.numbers[number], _ = protowire.ConsumeVarint(data[tag:])
		case protowire.BytesType:
			fields.messages[number], _ = protowire.ConsumeBytes(data[tag:])
		}
		data = data[length:]
	}
	return fields, nil
}
