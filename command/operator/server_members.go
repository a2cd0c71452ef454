package operator

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/webui"
)

var serverMembersCommand = &cli.Command{
	Name:     "server members",
	Aliases:  []string{"server-members"},
	Synopsis: "List the servers",
	Help: `The list is what gossip knows. "operator raft list-peers" shows which of them vote. One whose
status is "waiting" needs "server approve".`,
	OfferPage: webui.OfferFor("servers", ""),
	New:       func() cli.Runner { return new(serverMembers) },
}

type serverMembers struct{ data cli.DataFlags }

func (o *serverMembers) Flags(f *cli.FlagSet) {
	o.data.Flags(f)
	f.Verbose()
	f.UI()
}

func (o *serverMembers) Run(c *cli.Call, _ []string) error {
	reply, err := c.Client.Agent().MembersOpts(c.Query(""))
	if err != nil {
		return cli.Failf("Error querying servers: %w", err)
	}
	members := reply.Members
	sort.Sort(api.AgentMembersNameSort(members))
	// The list matters most when there is no leader, so that error is reported after the list.
	leader, leaderErr := lookup.Get[string](c, "/v1/status/leader", c.Query(""))
	leads := func(m *api.AgentMember) bool {
		return m.Status == "alive" && leader == net.JoinHostPort(m.Tags["rpc_addr"], m.Tags["port"])
	}

	if o.data.Wanted() {
		for _, m := range members {
			if m.Tags != nil {
				m.Tags["Leader"] = strconv.FormatBool(leads(m))
			}
		}
		return o.data.Print(c, members)
	}
	table := format.NewTable("Name|Address|Port|Status|Leader|Protocol|Raft Version|Build|Datacenter|Region|Tags")
	table.ShowIf(c.Verbose(), "Protocol", "Tags")
	for _, m := range members {
		var tags []string
		for _, key := range slices.Sorted(maps.Keys(m.Tags)) {
			tags = append(tags, key+"="+m.Tags[key])
		}
		status := m.Status
		if status == "alive" && m.Tags["awaiting_approval"] != "" {
			status = "waiting"
		}
		table.Row(m.Name, m.Addr, m.Port, status, leads(m), m.ProtocolCur, cmp.Or(m.Tags["raft_vsn"], "unknown"),
			m.Tags["build"], m.Tags["dc"], m.Tags["region"], strings.Join(tags, ","))
	}
	c.Println(table.String())
	if leaderErr != nil {
		return cli.Failf("\nError determining leaders: %w", leaderErr)
	}
	return nil
}
