// Package ptr reads the api module's optional fields, which are pointers.
package ptr

// Deref returns *p, or the zero value if p is nil.
func Deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
