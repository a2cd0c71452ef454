package stored

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// csiSecret is that of the volumes in every set. The older sets hold it as plain text.
const csiSecret = "for-storage"

// sealedFields are those that an upgrade moves into the row's Sealed, by table.
var sealedFields = map[string][]string{"csi_volumes": {"Secrets", "MountFlags"}, "csi_attachments": {"PublishContext"}}

// asSealed returns an old row without what a new one has encrypted.
func asSealed(table string, old, now any) any {
	if fields, _ := now.(map[string]any); fields["Sealed"] == nil || sealedFields[table] == nil {
		return old
	}
	rest := map[string]any{}
	for name, value := range old.(map[string]any) {
		if !slices.Contains(sealedFields[table], name) {
			rest[name] = value
		}
	}
	return rest
}

func holdsCSISecret(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil
		}
		content, _ := os.ReadFile(path) // files come and go
		found = found || bytes.Contains(content, []byte(csiSecret))
		return nil
	})
	return found
}
