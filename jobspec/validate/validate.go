// Package validate checks the objects other than jobs that the servers store: nodes, namespaces, node pools,
// volumes, and ACL policies, roles and tokens. It reads no cluster state.
package validate

import (
	"encoding/json"

	"github.com/drover/drover/internal/measure"
	"github.com/drover/drover/model"
)

const maxObjectBytes = 128 << 10

// Size refuses an object, such as a namespace, that is too large to keep in every server's memory.
func Size[T any](what string, object T) error {
	size := measure.Text(object) // avoids encoding an object that is far too large
	if size <= maxObjectBytes {
		data, err := json.Marshal(object)
		if err != nil {
			return err
		}
		size = len(data)
	}
	if size > maxObjectBytes {
		return model.Invalid.Errorf("%s takes at least %d bytes as JSON; the limit is %d", what, size, maxObjectBytes)
	}
	return nil
}

// value dereferences a pointer that may be nil.
func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}

func isNil[T any](pointer *T) bool { return pointer == nil }
