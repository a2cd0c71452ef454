//go:build !linux || !(amd64 || arm64)

package upstream

// cutOffFIFOs cannot trace a helper on this system.
func (*helperProcess) cutOffFIFOs() (undo func()) { return func() {} }
