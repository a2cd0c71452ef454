// Package fence keeps all the processes of a task together, so that they can be
// limited and killed however they fork and detach. It uses cgroups where it
// may, and an inherited mark elsewhere.
package fence
