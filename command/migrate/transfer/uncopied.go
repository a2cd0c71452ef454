package transfer

import (
	"cmp"
	"context"
	"net/http"

	"github.com/hashicorp/nomad/api"
)

const kindAutopilot = "autopilot configuration"

// uncopied are the kinds of object that Drover does not have.
var uncopied = []struct {
	kind, path, namespace string
	acl                   bool
}{
	{kind: "auth method", path: "acl/auth-methods", acl: true},
	{kind: "binding rule", path: "acl/binding-rules", acl: true},
	{kind: "Sentinel policy", path: "sentinel/policies", acl: true},
	{kind: "quota", path: "quotas"},
	{kind: "sticky volume claim", path: "volumes/claims", namespace: api.AllNamespacesNamespace},
}

func (s *source) note(ref Ref, verdict Verdict, format string, args ...any) {
	s.notes = append(s.notes, ref.entry(verdict, format, args...))
}

func (s *source) listUncopied(ctx context.Context) error {
	for _, each := range uncopied {
		if each.acl && !s.acls {
			continue
		}
		found, err := list[struct{ Name, ID string }](ctx, s.reader, each.namespace, each.path)
		// The open edition and older releases lack some of these.
		if err != nil && !hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented) {
			return err
		}
		for _, item := range found {
			s.note(Ref{Kind: each.kind, Name: cmp.Or(item.Name, item.ID)}, Lost, "Drover has no such thing")
		}
	}
	regions, err := list[string](ctx, s.reader, "", "regions")
	if err != nil {
		return err
	}
	for _, region := range regions {
		if region != s.region {
			s.note(Ref{Kind: "region", Name: region}, Lost, "Drover does not federate; move that region to a cluster of its own")
		}
	}
	autopilot, err := get[api.AutopilotConfiguration](ctx, s.reader, "", "operator/autopilot/configuration")
	if autopilot != nil && autopilot.ModifyIndex != autopilot.CreateIndex {
		s.note(Ref{Kind: kindAutopilot}, Warning, "it was changed through the API, and is not copied: it depends on the servers")
	}
	return err
}
