package measure

// NestedBytes counts each byte of a JSON text once for every array or object around it.
// That is what a decoder holds which copies each element before it reads it, as cty's does.
func NestedBytes(text string) (total int) {
	depth, inString, escaped := 0, false, false
	for _, c := range []byte(text) {
		switch {
		case escaped:
			escaped = false
		case inString:
			inString, escaped = c != '"', c == '\\'
		case c == '"':
			inString = true
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		}
		total += depth
	}
	return total
}
