// Package limits has only tests. They follow input from its reader through
// admission, the store and the scheduler to a task's environment, and show that
// none makes these panic or costs more than its size. See docs/reference/limits.md.
package limits
