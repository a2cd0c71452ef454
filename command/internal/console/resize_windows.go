package console

import "os"

// notifyResize does nothing: Windows has no signal for it, so a session keeps its first size.
func notifyResize(chan<- os.Signal) {}
