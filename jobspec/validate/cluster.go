package validate

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const maxDescriptionBytes = 256

var (
	namespaceName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9-]{1,128}$`) })
	poolName      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`) })
)

// Node checks a client's registration with the servers of a region.
func Node(facts *model.NodeFacts, secret string) error {
	switch {
	case facts.ID == "" || strings.ContainsRune(facts.ID, 0) || secret == "":
		return model.Invalid.Errorf("a node needs an ID and a secret ID")
	case facts.Name == "" || facts.Datacenter == "":
		return model.Invalid.Errorf("a node needs a name and a datacenter")
	case !poolName().MatchString(facts.Pool) || facts.Pool == api.NodePoolAll:
		return model.Invalid.Errorf("a node cannot be in node pool %q", facts.Pool)
	}
	return nil
}

// Namespace checks a namespace.
func Namespace(namespace *api.Namespace) error {
	const enterpriseOnly = "namespace %q: %s is a feature of upstream's enterprise edition, which Drover does not have"
	switch {
	case !namespaceName().MatchString(namespace.Name):
		return model.Invalid.Errorf("invalid namespace name %q: it must match %s", namespace.Name, namespaceName())
	case len(namespace.Description) > maxDescriptionBytes:
		return model.Invalid.Errorf("namespace %q: the description is longer than %d bytes", namespace.Name, maxDescriptionBytes)
	case namespace.Quota != "":
		return model.Invalid.Errorf(enterpriseOnly, namespace.Name, "quota")
	case namespace.NodePoolConfiguration != nil:
		return model.Invalid.Errorf(enterpriseOnly, namespace.Name, "node_pool_config")
	case namespace.VaultConfiguration != nil:
		return model.Invalid.Errorf(enterpriseOnly, namespace.Name, "vault")
	case namespace.ConsulConfiguration != nil:
		return model.Invalid.Errorf(enterpriseOnly, namespace.Name, "consul")
	case len(namespace.RequiredExtraClaims)+len(namespace.OptionalExtraClaims) > 0:
		return model.Invalid.Errorf("namespace %q: this version of Drover takes no extra claims from a namespace", namespace.Name)
	}
	return Size("the namespace", namespace)
}

// NodePool checks a node pool.
func NodePool(pool *api.NodePool) error {
	switch {
	case !poolName().MatchString(pool.Name):
		return model.Invalid.Errorf("invalid node pool name %q: it must match %s", pool.Name, poolName())
	case len(pool.Description) > maxDescriptionBytes:
		return model.Invalid.Errorf("node pool %q: the description is longer than %d bytes", pool.Name, maxDescriptionBytes)
	}
	return cmp.Or(SchedulerAlgorithm(value(pool.SchedulerConfiguration).SchedulerAlgorithm), Size("the node pool", pool))
}

// SchedulerAlgorithm checks the name of an algorithm; empty means the default.
func SchedulerAlgorithm(name api.SchedulerAlgorithm) error {
	switch name {
	case "", api.SchedulerAlgorithmBinpack, api.SchedulerAlgorithmSpread:
		return nil
	}
	return model.Invalid.Errorf("invalid scheduler algorithm %q: it must be binpack or spread", name)
}
