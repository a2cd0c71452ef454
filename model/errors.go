package model

import (
	"errors"
	"fmt"
)

// ErrorKind says what a caller can do about an error. It survives the network.
type ErrorKind string

const (
	// Invalid requests will never work as they are.
	Invalid ErrorKind = "invalid"
	// NotFound names an object that does not exist.
	NotFound ErrorKind = "not-found"
	// Conflict is a request that the present state rules out.
	Conflict ErrorKind = "conflict"
	// Stale is a write whose check index no longer holds.
	Stale ErrorKind = "stale"
	// Denied is a request from someone who may not make it.
	Denied ErrorKind = "denied"
	// Unavailable requests were not carried out, and may work later or elsewhere.
	Unavailable ErrorKind = "unavailable"
	// Unregistered tells a client to register before it goes on.
	Unregistered ErrorKind = "unregistered"
)

// Error is an error of a known kind.
type Error struct {
	Kind    ErrorKind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error of this kind.
func (k ErrorKind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of err, or "" if it has none.
func KindOf(err error) ErrorKind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return ""
}

// ErrNoLeader has the text that clients look for before they retry.
var ErrNoLeader = Unavailable.Errorf("No cluster leader")
