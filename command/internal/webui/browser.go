package webui

import (
	"cmp"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/drover/drover/command/internal/cli"
)

// URL is the address of a page below /ui/, or for "" that of the agent.
func URL(c *cli.Call, page string) (string, error) {
	address, err := url.Parse(c.Config.Address)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return "", cli.Failf("A browser needs an address that starts with http:// or https://. Give one with -address.")
	}
	// A password must reach neither the screen nor another program's arguments.
	address.User, address.RawQuery = nil, ""
	base := strings.TrimSuffix(address.String(), "/")
	if page == "" {
		return base, nil
	}
	return base + "/ui/" + page, nil
}

// openerTimeout is how long to wait for an error from the program that opens the
// browser. Some keep running as long as the browser does.
const openerTimeout = 2 * time.Second

// OpenBrowser opens the address in the user's browser.
func OpenBrowser(address string) error {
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
	case <-time.After(openerTimeout):
		return nil
	}
}
