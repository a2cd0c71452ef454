package command

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("server", "Examine and change the set of servers")

var _ = register[serverMembers](&command{
	name:     "server members",
	aliases:  []string{"server-members"},
	synopsis: "List the servers",
	help:     `The list is what gossip knows. "operator raft list-peers" shows which of them vote.`,
})

type serverMembers struct{ data dataFlags }

func (o *serverMembers) flags(f *flagSet) {
	o.data.flags(f)
	f.verbose()
	f.ui()
}

func (o *serverMembers) run(c *call, _ []string) error {
	reply, err := c.client.Agent().MembersOpts(c.query(""))
	if err != nil {
		return failf("Error querying servers: %w", err)
	}
	members := reply.Members
	sort.Sort(api.AgentMembersNameSort(members))
	// The list matters most when there is no leader, so that error comes after it.
	leader, leaderErr := get[string](c, "/v1/status/leader", c.query(""))
	leads := func(m *api.AgentMember) bool {
		return m.Status == "alive" && leader == net.JoinHostPort(m.Tags["rpc_addr"], m.Tags["port"])
	}

	if o.data.wanted() {
		for _, m := range members {
			if m.Tags != nil {
				m.Tags["Leader"] = strconv.FormatBool(leads(m))
			}
		}
		return o.data.print(c, members)
	}
	table := format.NewTable("Name|Address|Port|Status|Leader|Protocol|Raft Version|Build|Datacenter|Region|Tags")
	table.ShowIf(c.verbose(), "Protocol", "Tags")
	for _, m := range members {
		var tags []string
		for _, key := range slices.Sorted(maps.Keys(m.Tags)) {
			tags = append(tags, key+"="+m.Tags[key])
		}
		table.Row(m.Name, m.Addr, m.Port, m.Status, leads(m), m.ProtocolCur, cmp.Or(m.Tags["raft_vsn"], "unknown"),
			m.Tags["build"], m.Tags["dc"], m.Tags["region"], strings.Join(tags, ","))
	}
	c.println(table.String())
	if leaderErr != nil {
		return failf("\nError determining leaders: %w", leaderErr)
	}
	return nil
}
