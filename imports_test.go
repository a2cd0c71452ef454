package drover_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
)

// allowedImports says, for each package, which of Drover's packages it may import
// besides those of everywhere. The first row that matches a package applies, and a
// package that none matches fails the test. "a/*" is each package directly below a,
// and "a/..." is a and all below it. Tests may import anything.
var allowedImports = []struct{ packages, may, because string }{
	{"internal/... version acl model nomad/state/table", "", "they are the bottom layer"},
	{"rpc/...", "model rpc/certs rpc/conns", "it carries messages, and knows neither end"},
	{"jobspec/...", "model acl jobspec/...", "the CLI reads and checks files without a server"},
	{"scheduler/...", "model scheduler/...", "it reads the state through an interface"},

	{"nomad/control", "model", "its deciders read the state through an interface"},
	{"nomad/state", "model nomad/state/table", "applying a command depends on nothing else"},
	{"nomad/state/statetest", "model nomad/state jobspec/admit", "it drives a store in tests"},
	{"nomad/upstream", "model jobspec/admit jobspec/validate nomad/state client/handover", "it turns upstream's files into a state, without a server"},
	{"nomad/upstream/upstreamtest", "nomad/state nomad/upstream", "it compares states in tests"},
	{"nomad/consensus/archive", "model nomad/state nomad/upstream", "the CLI reads a snapshot file without raft"},
	{"nomad/consensus/gossipio", "", "it only adapts serf"},
	{"nomad/consensus/election", "model nomad/state nomad/consensus", "it is handed what upstream left, as plain values"},
	{"nomad/consensus nomad/events", "model rpc nomad/state nomad/state/table nomad/consensus/archive nomad/consensus/gossipio", "they know the state, and no service"},
	{"nomad/core", "model rpc nomad/state nomad/consensus", "it is what every service gets"},
	{services, "model acl rpc jobspec/... scheduler/... nomad/control nomad/core nomad/state", "a service declares an interface for what it needs of another"},
	{"nomad", "model rpc nomad/...", "it builds the services"},

	{"client/provider/service", providerImports + " client/provider/consul", "it registers services with Consul"},
	{"client/provider/*", providerImports, "a provider knows the others only through the contract"},
	{"client/driver/...", "model jobspec/driverconfig client/handover client/driver/... client/keeper/... client/internal/* client/allocdir client/logfile", "a driver knows no allocation"},
	{"client/lifecycle", "model client/driver client/handover", "it only decides"},
	{"client client/* client/internal/* client/keeper/...", "model rpc client/* client/internal/* client/keeper/... client/driver/drivertest", "a client knows the servers only by their messages, and is handed its providers and drivers"},

	{"agent/config/...", "agent/config/... agent/logsink client/driver/container/plugin jobspec/driverconfig rpc/certs", "the CLI reads configuration without an agent"},
	{"agent/logsink", "", "it only writes logs"},
	{"agent/httpapi", "model acl rpc nomad/state", "it has no routes"},
	{"agent/view", "model jobspec/credentials nomad/state nomad/control", "it only reads"},
	{"agent/ui", "agent/config", "its pages use the HTTP API"},
	{"agent/telemetry", "model agent/config nomad nomad/state client client/lifecycle client/usage", "it only reads"},
	{"agent/routes/...", "model acl rpc jobspec/... agent/config agent/httpapi agent/routes/internal/* agent/telemetry agent/view " + services +
		" nomad/state nomad/events nomad/consensus/... client client/allocdir client/allocfs client/driver", "a route reads the state, and asks a service or the client for the rest"},
	{"agent", "model rpc/... jobspec/... nomad/... client/... agent/...", "it alone knows every part"},

	{"command/operator", commandImports + " nomad/consensus/archive", "it inspects snapshot files"},
	{"command/migrate/...", commandImports + " command/migrate/... nomad/upstream nomad/state nomad/consensus/archive agent/config client/driver/container/plugin", "it checks configuration, and jobs by the drivers' own guards"},
	{"command/nomad", "command jobspec nomad/upstream client/keeper client/driver/container client/provider/*", "the binary is also each helper process"},
	{"command/* command/internal/*", commandImports, "the CLI reaches a cluster only through the HTTP API"},
	{"command", "command/... agent agent/config/...", "it lists the commands, and has the one that runs an agent"},

	{"packaging/...", "", "it builds the binary with go build"},
	{"regression/...", "regression/... model rpc", "black-box tests must work on any nomad binary; only simulated clients speak its protocol"},
}

const (
	everywhere = "internal/... version"
	services   = "nomad/admin nomad/auth nomad/jobs nomad/keyring nomad/nodes nomad/planner nomad/variables nomad/volumes"

	providerImports = "model rpc rpc/conns jobspec/credentials jobspec/templatetext client/* client/internal/*"
	commandImports  = "command/internal/* jobspec/... acl model rpc/certs scheduler/jobdiff"

	// pure packages get time, IDs and randomness as arguments.
	pure        = "model jobspec/admit/... scheduler/... nomad/control nomad/state/... client/lifecycle"
	inputOutput = "os/... net/http/... syscall crypto/rand golang.org/x/sys/..."
)

// matches reports whether a package is in a list of patterns.
func matches(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		if root, tree := strings.CutSuffix(pattern, "/..."); tree {
			return name == root || strings.HasPrefix(name, root+"/")
		}
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func TestPackagesImportOnlyWhatIsAllowed(t *testing.T) {
	for _, file := range sourceFiles(t) {
		i := slices.IndexFunc(allowedImports, func(row struct{ packages, may, because string }) bool { return matches(row.packages, file.pkg) })
		if i < 0 {
			t.Errorf("%s: add its package to allowedImports", file.path)
			continue
		}
		for _, spec := range file.Imports {
			imported, own := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if row := allowedImports[i]; own {
				test.True(t, matches(everywhere+" "+row.may, imported), test.Sprintf("%s may not import %s: %s", file.path, imported, row.because))
				continue
			}
			test.False(t, matches(pure, file.pkg) && matches(inputOutput, imported), test.Sprintf("%s may not import %s: the package does no I/O", file.path, imported))
			test.False(t, matches("github.com/hashicorp/nomad/...", imported) && !matches("github.com/hashicorp/nomad/api/...", imported),
				test.Sprintf("%s may not import %s: upstream's main module is not open source", file.path, imported))
		}
	}
}
