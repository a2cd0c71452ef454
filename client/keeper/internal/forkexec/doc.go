// Package forkexec starts a process without waiting for its exec.
//
// syscall.ForkExec uses vfork. Until the child has opened its working directory, its program and
// that program's interpreter, the calling thread cannot be stopped, so the next garbage collection
// halts the whole process. A task's files may take for ever to open. So here the caller goes on at once,
// and the child makes only raw system calls until it has called exec. It runs on a stack of its own in the
// caller's memory, or else in a copy of that memory, which is slower to make.
package forkexec
