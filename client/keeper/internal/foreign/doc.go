// Package foreign learns from /proc what the keeper must know of a task that upstream started.
package foreign
