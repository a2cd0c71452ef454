package store

import (
	"bytes"
	"encoding/json"
	"errors"
)

// This file is all that knows format 1, which release 0.1.0 wrote. That format
// names providers, and the runner's own resources, by the titles that users read.

const format1 = "1"

// format1IDs gives the ID for each name of format 1. It is frozen, like that format.
var format1IDs = map[string]string{
	"its directory":         "directory",
	"the previous disk":     "previous-disk",
	"the payload":           "payload",
	"the secrets directory": "secrets",
	"its network":           "network",
	"its host volumes":      "host-volumes",
	"its CSI volumes":       "csi-volumes",
	"its CSI plugins":       "csi-plugins",
	"workload identity":     "identity",
	"its Vault tokens":      "vault",
	"Consul":                "consul",
	"its artifacts":         "artifacts",
}

// migrateFormat1 rewrites the store to format 2 in one commit, so a crash leaves one format or the other.
func (s *Store) migrateFormat1() error {
	changes := []Change{{Node, formatKey, []byte("2")}}
	for table, migrate := range map[Table]func([]byte) ([]byte, error){Progress: migrateProgress, Provisions: migrateProvisions} {
		records, err := s.Read(table)
		if err != nil {
			return err
		}
		for allocID, record := range records {
			// A damaged record stays as it is, for its reader to report.
			if migrated, err := migrate(record); err == nil && !bytes.Equal(migrated, record) {
				changes = append(changes, Change{table, allocID, migrated})
			}
		}
	}
	return s.Write(changes...)
}

// object passes on the fields that a migration does not touch.
type object map[string]json.RawMessage

// migrateProgress renames the resources that an allocation holds.
func migrateProgress(encoded []byte) ([]byte, error) {
	var record, state object
	if err := json.Unmarshal(encoded, &record); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(record["State"], &state); err != nil || state["Held"] == nil {
		return encoded, err
	}
	var held []string
	if err := json.Unmarshal(state["Held"], &held); err != nil {
		return nil, err
	}
	for i, name := range held {
		if id, found := format1IDs[name]; found {
			held[i] = id
		}
	}
	var heldErr, stateErr error
	state["Held"], heldErr = json.Marshal(held)
	record["State"], stateErr = json.Marshal(state)
	migrated, err := json.Marshal(record)
	return migrated, errors.Join(heldErr, stateErr, err)
}

// migrateProvisions renames the records that a provider saved under its own name, as that of networks did.
func migrateProvisions(encoded []byte) ([]byte, error) {
	var records object
	if err := json.Unmarshal(encoded, &records); err != nil {
		return nil, err
	}
	for name, id := range format1IDs {
		if record, found := records[name]; found {
			delete(records, name)
			records[id] = record
		}
	}
	return json.Marshal(records)
}
