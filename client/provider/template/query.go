package template

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	ctconfig "github.com/hashicorp/consul-template/config"
	dep "github.com/hashicorp/consul-template/dependency"
	ct "github.com/hashicorp/consul-template/template"

	"github.com/drover/drover/jobspec/templatetext"
)

// remoteFunctions are those of the library that read from a server.
var remoteFunctions = append([]string{
	"pkiCert", "secret", "secrets",
	"nomadService", "nomadServices", "nomadVar", "nomadVarExists", "nomadVarList", "nomadVarListSafe",
}, templatetext.ConsulFunctions...)

type origin string

const (
	fromConsul origin = "Consul"
	fromVault  origin = "Vault"
	fromNomad  origin = "Nomad"
	fromDisk   origin = "the disk"
)

// A query is one call of a template function that reads data.
type query struct {
	Func string
	Args []string `json:",omitempty"`
}

func (q query) origin() origin {
	switch {
	case q.Func == "file":
		return fromDisk
	case q.Func == "secrets", q.Func == "env", q.readsSecret(): // env only for VAULT_TOKEN
		return fromVault
	case strings.HasPrefix(q.Func, "nomad"):
		return fromNomad
	}
	return fromConsul
}

func (q query) readsSecret() bool { return q.Func == "secret" || q.Func == "pkiCert" }

// issues reports whether the query writes to Vault, which may answer differently each time.
func (q query) issues() bool { return q.Func == "pkiCert" || q.Func == "secret" && len(q.Args) > 1 }

// outcome is the result of evaluating a query with consul-template.
type outcome struct {
	value any
	// needs is nil if there is nothing to read, as for an empty key.
	needs dep.Dependency
	// missing says that value is a placeholder.
	missing bool
}

// evaluate calls the query's function on the data in brain. consul-template does not
// export its functions, so this executes a template of one action.
func (q query) evaluate(namespace string, brain *ct.Brain) (out outcome, err error) {
	if !slices.Contains(remoteFunctions, q.Func) {
		return out, fmt.Errorf("unknown function %q", q.Func)
	}
	action := q.Func
	for i, arg := range q.Args {
		if _, err := strconv.Atoi(arg); err != nil || q.Func != "nomadService" || i > 0 || len(q.Args) == 1 {
			arg = strconv.Quote(arg)
		}
		action += " " + arg
	}
	keep := func(v any) string {
		out.value = v
		return ""
	}
	single, err := ct.NewTemplate(&ct.NewTemplateInput{Contents: "{{ keep (" + action + ") }}", ExtFuncMap: map[string]any{"keep": keep}})
	if err != nil {
		return out, err
	}
	result, err := single.Execute(&ct.ExecuteInput{Brain: brain, Config: &ctconfig.Config{Nomad: &ctconfig.NomadConfig{Namespace: &namespace}}})
	if err != nil {
		return out, errors.New(strings.TrimPrefix(templatetext.Explain(err.Error()).Cause, "error calling "+q.Func+": "))
	}
	if used := result.Used.List(); len(used) > 0 {
		out.needs = used[0]
	}
	out.missing = result.Missing.Len() > 0
	return out, nil
}

// key names the source of a query. Queries with one key share one read.
func (q query) key(needs dep.Dependency) string {
	if q.Func == "pkiCert" {
		// The library's name for it leaves the arguments out.
		return fmt.Sprintf("vault.pki(%s -> %.8s)", strings.Trim(q.Args[0], "/ "), digest(slices.Sorted(slices.Values(q.Args[1:]))...))
	}
	return needs.String()
}
