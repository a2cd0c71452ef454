package consul

import (
	"crypto/sha256"
	"fmt"
	"maps"

	consulapi "github.com/hashicorp/consul/api"
)

const (
	// metaRegion tells Drover's servers from upstream's, which go by the same name.
	metaRegion = "drover-region"
	// metaTags is a digest of the tags that the job gave a service whose tags others
	// may override. Their edits stay until it changes.
	metaTags = "drover-tags"
)

// Label adds the metadata that says who registered a service.
func Label(service *consulapi.AgentServiceRegistration) {
	meta := map[string]string{}
	maps.Copy(meta, service.Meta)
	delete(meta, metaRegion)
	meta["external-source"] = "nomad"
	if service.EnableTagOverride {
		meta[metaTags] = digest(fmt.Sprintf("%q", service.Tags))
	}
	service.Meta = meta
}

// KeepTags undoes what Label adds for overridden tags, as upstream's registrations lack it. Consul's agent
// would take that for a change, and overwrite edits in the catalog that have not reached it yet.
func KeepTags(service *consulapi.AgentServiceRegistration) { delete(service.Meta, metaTags) }

// IDPrefix starts the IDs of one owner's services. An upstream agent removes
// services that start with "_nomad-" and that it does not know, so it is not that.
func IDPrefix(kind, owner string) string { return "_drover-" + kind + "-" + digest(owner) + "-" }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}
