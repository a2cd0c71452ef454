package httpapi

import (
	"context"
	"time"
)

// optionalTokenTimeout keeps a route that needs no token answering while the servers do not.
const optionalTokenTimeout = time.Second

// OptionalCaller reads the token on a route that needs none, but tells more to some.
// A token that is not valid, or cannot be checked in time, allows nothing.
func (r *Request) OptionalCaller() *Caller {
	if r.guard == nil {
		return r.Caller
	}
	ctx, cancel := context.WithTimeout(r.Context(), optionalTokenTimeout)
	defer cancel()
	caller, err := r.guard.resolver.resolve(ctx, r.guard.secret, r.Flag("stale"))
	if err != nil {
		return unidentified
	}
	return caller
}
