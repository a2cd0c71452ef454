package hcltree

import "fmt"

// ErrorKind classifies a SyntaxError, for callers that word their own messages.
type ErrorKind int

// The kinds of SyntaxError.
const (
	BadToken     ErrorKind = iota // the HCL scanner failed
	BadGrammar                    // the tokens are not in a valid order
	BadString                     // a string or heredoc cannot be unquoted
	MissingValue                  // the text ends after "="
	TooDeep                       // Options.MaxDepth is exceeded
)

// SyntaxError says why a text does not parse.
type SyntaxError struct {
	Pos     Pos
	Kind    ErrorKind
	Message string
	// Cause is the HCL library's error, if there is one. It may quote the source, secrets included.
	Cause error
}

func (e *SyntaxError) Error() string { return e.Pos.String() + ": " + e.Message }

func errorAt(pos Pos, kind ErrorKind, format string, args ...any) error {
	return &SyntaxError{Pos: pos, Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func tooDeep(pos Pos, limit int) error {
	return errorAt(pos, TooDeep, "blocks and lists nest more than %d deep", limit)
}
