package client

import (
	"context"
	"maps"
	"regexp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// maxDynamicMetaBytes bounds all keys and values together: every server stores them.
const maxDynamicMetaBytes = 256 << 10

var metaKey = regexp.MustCompile(`^[\pL_][\pL\pN_-]*(\.[\pL_][\pL\pN_-]*)*$`)

// Meta returns the node's meta, and the two parts that it is made of.
func (c *Client) Meta() *api.NodeMetaResponse { return c.state.meta() }

func (s *nodeState) meta() *api.NodeMetaResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	meta := &api.NodeMetaResponse{Meta: s.mergedMeta(), Dynamic: map[string]*string{}, Static: map[string]string{}}
	maps.Copy(meta.Dynamic, s.saved.Meta)
	maps.Copy(meta.Static, s.config.Meta)
	return meta
}

// mergedMeta needs mu.
func (s *nodeState) mergedMeta() map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, s.config.Meta)
	for key, value := range s.saved.Meta {
		if delete(merged, key); value != nil {
			merged[key] = *value
		}
	}
	return merged
}

// ApplyMeta sets dynamic meta, and unsets the keys whose value is nil. It
// returns once the servers know, or have been tried; then they are told later.
func (c *Client) ApplyMeta(ctx context.Context, changes map[string]*string) (*api.NodeMetaResponse, error) {
	if len(changes) == 0 {
		return nil, model.Invalid.Errorf("missing required Meta object")
	}
	if err := c.state.changeMeta(changes); err != nil {
		return nil, err
	}
	select {
	case <-c.lease.registerSoon():
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	return c.Meta(), nil
}

func (s *nodeState) changeMeta(changes map[string]*string) error {
	for key := range changes {
		if !metaKey.MatchString(key) {
			return model.Invalid.Errorf("%q is invalid; metadata keys must be valid dotted hcl identifiers", key)
		}
	}
	return s.editMeta(changes, maxDynamicMetaBytes)
}

func (s *nodeState) editMeta(changes map[string]*string, limit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	edited := s.saved
	edited.Meta = map[string]*string{}
	maps.Copy(edited.Meta, s.saved.Meta)
	for key, value := range changes {
		_, static := s.config.Meta[key]
		switch {
		case value != nil:
			edited.Meta[key] = new(*value)
		case static:
			edited.Meta[key] = nil
		default:
			delete(edited.Meta, key)
		}
	}
	size := 0
	for key, value := range edited.Meta {
		if size += len(key); value != nil {
			size += len(*value)
		}
	}
	if size > limit {
		return model.Invalid.Errorf("the node's dynamic meta would take %d bytes, and the limit is %d", size, limit)
	}
	if err := s.saveRecord(edited); err != nil {
		return err
	}
	s.measured.Meta = s.mergedMeta()
	s.composeFacts()
	return nil
}
