package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Copy returns a deep copy, as it would come back from disk.
func Copy[T any](value *T) *T {
	clone := new(T)
	if err := json.Unmarshal(mustEncode(value), clone); err != nil {
		panic(fmt.Sprintf("%T does not survive JSON: %v", value, err))
	}
	return clone
}

// Hash returns a digest that is equal for values that are stored alike.
func Hash[T any](value T) string {
	sum := sha256.Sum256(mustEncode(value))
	return hex.EncodeToString(sum[:])
}

func mustEncode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("%T cannot be stored: %v", value, err))
	}
	return encoded
}

// FormatID lays 16 bytes out as a UUID.
func FormatID(raw [16]byte) string {
	h := hex.EncodeToString(raw[:])
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

// DeriveID returns a UUID that depends on nothing but its parts.
func DeriveID(parts ...string) string {
	sum := sha256.Sum256(mustEncode(parts))
	return FormatID([16]byte(sum[:16]))
}

// ShortID is the form of an ID that messages show.
func ShortID(id string) string { return id[:min(8, len(id))] }

// Redacted stands for a credential in what the API shows. Nothing that holds it in place of one is stored.
const Redacted = "[REDACTED]"
