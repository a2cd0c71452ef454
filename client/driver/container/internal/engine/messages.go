package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// Message is one line of the progress that an engine streams during a pull or a load.
type Message struct {
	ID, Status, Stream, Error string
	ErrorDetail               struct{ Message string }
	ProgressDetail            struct{ Current, Total int64 }
}

// ReadMessages calls each for every message, and returns the first error that one reports.
func ReadMessages(stream io.Reader, each func(Message)) error {
	for decoder := json.NewDecoder(stream); ; {
		var m Message
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if failure := cmp.Or(m.Error, m.ErrorDetail.Message); failure != "" {
			return errors.New(strings.TrimSpace(failure))
		}
		each(m)
	}
}
