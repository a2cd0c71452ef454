package command

import (
	"cmp"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api/contexts"
)

var _ = register[openUI](&command{
	name:     "ui",
	args:     "[<identifier>]",
	synopsis: "Open the web UI in a browser",
	help:     "With the ID, or its start, of a job, allocation, node, evaluation or deployment, that one's page is opened.",
	complete: completeIDs(contexts.All),
})

type openUI struct{ showURL, authenticate bool }

func (o *openUI) flags(f *flagSet) {
	f.bool(&o.authenticate, "authenticate", "Sign the browser in with your token. The address then holds a secret that works once.")
	f.bool(&o.showURL, "show-url", "Print the address, and open nothing.")
}

func (o *openUI) run(c *call, args []string) error {
	page := ""
	if len(args) > 0 {
		var err error
		if page, err = c.pageOfAnything(args[0]); err != nil {
			return err
		}
	}
	address, err := c.pageURL(page)
	if err != nil {
		return err
	}
	signedIn := address
	if o.authenticate {
		issued, _, err := c.client.ACLTokens().UpsertOneTimeToken(c.write(""))
		if err != nil {
			return failf("Could not get one-time token: %w", err)
		}
		separator := "?"
		if strings.Contains(page, "?") {
			separator = "&"
		}
		signedIn += separator + "ott=" + url.QueryEscape(issued.OneTimeSecretID)
	}
	if o.showURL {
		c.println("URL for web UI: " + signedIn)
		return nil
	}
	c.printf("Opening URL %q", address)
	if err := openBrowser(signedIn); err != nil {
		return failf("Could not open a browser: %w\nThe -show-url flag prints the address instead.", err)
	}
	return nil
}

// pageURL is the address of a page below /ui/, or for "" that of the agent.
func (c *call) pageURL(page string) (string, error) {
	address, err := url.Parse(c.config.Address)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return "", failf("A browser needs an address that starts with http:// or https://. Give one with -address.")
	}
	// A password must reach neither the screen nor another program's arguments.
	address.User, address.RawQuery = nil, ""
	base := strings.TrimSuffix(address.String(), "/")
	if page == "" {
		return base, nil
	}
	return base + "/ui/" + page, nil
}

// openerPatience is how long the opener has to fail. Some stay for as long as the browser does.
const openerPatience = 2 * time.Second

func openBrowser(address string) error {
	opener := cmp.Or(map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}[runtime.GOOS], "xdg-open")
	words := append(strings.Fields(opener), address)
	cmd := exec.Command(words[0], words[1:]...)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-time.After(openerPatience):
		return nil
	}
}
