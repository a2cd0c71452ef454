package command

import (
	"net/url"
	"strings"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/webui"
)

var openUICommand = &cli.Command{
	Name:     "ui",
	Args:     "[<identifier>]",
	Synopsis: "Open the web UI in a browser",
	Help:     "With the ID, or its start, of a job, allocation, node, evaluation or deployment, that one's page is opened.",
	Complete: cli.CompleteIDs(contexts.All),
	New:      func() cli.Runner { return new(openUI) },
}

type openUI struct{ showURL, authenticate bool }

func (o *openUI) Flags(f *cli.FlagSet) {
	f.Bool(&o.authenticate, "authenticate", "Sign the browser in with your token. The address then holds a secret that works once.")
	f.Bool(&o.showURL, "show-url", "Print the address, and open nothing.")
}

func (o *openUI) Run(c *cli.Call, args []string) error {
	page := ""
	if len(args) > 0 {
		var err error
		if page, err = webui.PageOfAny(c, args[0]); err != nil {
			return err
		}
	}
	address, err := webui.URL(c, page)
	if err != nil {
		return err
	}
	signedIn := address
	if o.authenticate {
		issued, _, err := c.Client.ACLTokens().UpsertOneTimeToken(c.Write(""))
		if err != nil {
			return cli.Failf("Could not get one-time token: %w", err)
		}
		separator := "?"
		if strings.Contains(page, "?") {
			separator = "&"
		}
		signedIn += separator + "ott=" + url.QueryEscape(issued.OneTimeSecretID)
	}
	if o.showURL {
		c.Println("URL for web UI: " + signedIn)
		return nil
	}
	c.Printf("Opening URL %q", address)
	if err := webui.OpenBrowser(signedIn); err != nil {
		return cli.Failf("Could not open a browser: %w\nThe -show-url flag prints the address instead.", err)
	}
	return nil
}
