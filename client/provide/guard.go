package provide

import "github.com/drover/drover/internal/panics"

// GuardTask wraps the function of a goroutine that works for a task, or with "" for the whole
// group. A panic in it fails those tasks, since nothing would do its work from then on.
func (n *Node) GuardTask(alloc Alloc, task, in string, work func()) func() {
	return panics.Guard(n.Logger, in, work, func(err error) {
		for name := range alloc.Look().Tasks {
			if task == "" || name == task {
				alloc.Fail(name, err.Error())
			}
		}
	})
}
