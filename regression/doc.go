// Package regression holds the fault cases: black-box tests, built with the
// tag "regression", that run against any nomad binary. Each ends as fixed, as
// reproduced (the reported symptom was observed) or as a set-up failure.
//
// A test whose name starts with TestGuard protects the fixed behaviour against
// overshooting, and need not reproduce anywhere.
package regression

const (
	// GuardPrefix starts the name of each guard.
	GuardPrefix = "TestGuard"

	// SymptomAttr is the test attribute that tells a reproduction from any other failure.
	SymptomAttr = "reproduced"
)
