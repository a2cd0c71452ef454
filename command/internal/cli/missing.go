package cli

import (
	"iter"
	"slices"
	"strings"

	hcli "github.com/hashicorp/cli"
)

// upstreamCommands holds every command of upstream: on each line a group, a
// colon, and the group's members.
const upstreamCommands = `
: action agent agent-info alloc-status check client-config debug eval-status exec fmt fs init inspect
: login logs monitor node-drain node-status plan run server-force-leave server-join server-members
: start status stop ui validate version
acl: bootstrap
acl auth-method: create delete info list update
acl binding-rule: create delete info list update
acl policy: apply delete info list self
acl role: create delete info list update
acl token: create delete info list self update
alloc: checks exec fs logs pause restart signal status stop
config: validate
deployment: fail list pause promote resume status unblock
eval: delete list status
job: action allocs deployments dispatch eval history init inspect plan promote restart revert run
job: scale scaling-events start status stop validate
job periodic: force
job tag: apply unset
license: get
monitor: export
namespace: apply delete inspect list status
node: config drain eligibility status
node identity: get renew
node intro: create
node meta: apply read
node pool: apply delete info init jobs list nodes
operator: api client-state debug metrics utilization
operator autopilot: get-config health set-config
operator gossip keyring: generate install list remove use
operator raft: info list-peers logs remove-peer state transfer-leadership
operator root keyring: list remove rotate
operator scheduler: get-config set-config
operator snapshot: inspect redact restore save state
plugin: status
quota: apply delete init inspect list status
recommendation: apply dismiss info list
scaling policy: info list
sentinel: apply delete list read
server: force-leave join members
service: delete info list
setup: consul vault
system: gc
system reconcile: summaries
tls ca: create info
tls cert: create info
var: get init list lock purge put
volume: create delete deregister detach init register status
volume claim: delete list
volume snapshot: create delete list
windows service: install uninstall
`

// upstreamNames yields the words of each of upstream's commands.
func upstreamNames() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(upstreamCommands) {
			group, members, _ := strings.Cut(line, ":")
			words := slices.Clip(strings.Fields(group))
			for member := range strings.FieldsSeq(members) {
				if !yield(append(words, member)) {
					return
				}
			}
		}
	}
}

// missingCommand returns the name of the upstream command or group that args ask for, or
// "" if Drover has it too.
func missingCommand(args []string, have map[string]hcli.CommandFactory) string {
	longest := 0
	for words := range upstreamNames() {
		n := 0
		for n < min(len(words), len(args)) && words[n] == args[n] {
			n++
		}
		longest = max(longest, n)
	}
	name := strings.Join(args[:longest], " ")
	if have[name] != nil {
		return ""
	}
	return name
}

func missingError(name string) error {
	return ExitWith(exitNoSuchCommand, Failf("Drover does not have upstream's %q command.", "nomad "+name))
}
