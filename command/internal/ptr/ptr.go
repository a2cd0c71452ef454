package ptr

// Deref reads one of the API's optional fields.
func Deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
