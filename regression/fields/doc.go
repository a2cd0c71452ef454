// Package fields proves the job support table: each honoured field has two jobs
// that differ in it alone, and that a real cluster must treat differently.
package fields
