package operator

import (
	"net/url"

	"github.com/drover/drover/command/internal/cli"
)

var serverApproveCommand = &cli.Command{
	Name:     "server approve",
	Args:     "<name>",
	Synopsis: "Let a waiting server join the cluster",
	Help: `With ACLs on, a new server that has neither a gossip key nor a TLS certificate waits for this;
"server members" lists it as waiting. It then gets the cluster's secret and all its state.
Copy the command from that server's own log: with -key, no other can take its place.`,
	New: func() cli.Runner { return new(serverApprove) },
}

type serverApprove struct{ key string }

func (o *serverApprove) Flags(f *cli.FlagSet) {
	f.String(&o.key, "key=<fingerprint>", "Approve the server only if it holds this key.")
}

func (o *serverApprove) Run(c *cli.Call, args []string) error {
	query := url.Values{"name": {args[0]}}
	if c.Flags.Given("key") {
		query.Set("key", o.key)
	}
	if _, err := c.Client.Raw().Write("/v1/operator/raft/approve?"+query.Encode(), nil, nil, c.Write("")); err != nil {
		return cli.Failf("Error approving server %s: %w", args[0], err)
	}
	c.Printf("Approved server %s", args[0])
	return nil
}
