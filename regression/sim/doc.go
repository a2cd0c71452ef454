// Package sim runs real servers and clients in virtual time, on a fake network,
// fake drivers and fake CSI plugins, through seeded workloads and faults. All of
// it is tests. docs/internals/reliability.md has the method and the commands.
package sim
