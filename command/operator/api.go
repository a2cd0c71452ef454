package operator

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

var operatorAPICommand = &cli.Command{
	Name:     "operator api",
	Args:     "<path>",
	Synopsis: "Send a request to the HTTP API",
	Help: `It adds the address, token, region, namespace and TLS settings that other commands use, and
prints the body of the response. What is piped to it is the body of the request. As with curl, the
exit code is 0 whatever the status of the response.

  nomad operator api /v1/jobs`,
	New: func() cli.Runner { return new(operatorAPI) },
}

type operatorAPI struct {
	method, filter string
	header         http.Header
	dryRun         bool
}

func (o *operatorAPI) Flags(f *cli.FlagSet) {
	o.header = http.Header{}
	f.String(&o.method, "X=<method>", "The HTTP method. Default: POST with a body, else GET.")
	f.Func("H=<header>", `A header to add, as "Name: value". May be repeated.`, func(line string) error {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return errors.New(`want "Name: value"`)
		}
		o.header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		return nil
	})
	f.String(&o.filter, "filter=<expression>", "List only what matches the expression.")
	f.Bool(&o.dryRun, "dryrun", "Print a curl command for the request, token included, and send nothing.")
	f.Bool(new(bool), "verbose", "Print the headers of the request and the response to standard error.")
}

func (o *operatorAPI) Run(c *cli.Call, args []string) error {
	target, err := c.AgentURL(args[0])
	if err != nil {
		return cli.Failf("Error turning path into URL: %w", err)
	}
	if query := target.Query(); o.filter != "" && !query.Has("filter") {
		query.Set("filter", o.filter)
		target.RawQuery = query.Encode()
	}
	body, method := o.body(c), http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(c.Ctx, cmp.Or(o.method, method), target.String(), body)
	if err != nil {
		return cli.Failf("Error making request: %w", err)
	}
	request.Header = o.header
	if token := c.Config.SecretID; token != "" && o.header.Get("X-Nomad-Token") == "" {
		request.Header.Set("X-Nomad-Token", token)
	}
	if auth := c.Config.HttpAuth; auth != nil && o.header.Get("Authorization") == "" {
		request.SetBasicAuth(auth.Username, auth.Password)
	}
	if o.dryRun {
		c.Println(curlCommand(c, request))
		return nil
	}

	traceHeaders(c, ">", request.Method+" "+target.RequestURI()+" "+request.Proto, request.Header)
	response, err := c.Client.Raw().Do(request)
	if err != nil {
		return cli.Failf("Error performing request: %w", err)
	}
	defer response.Body.Close()
	traceHeaders(c, "<", response.Proto+" "+response.Status, response.Header)
	if _, err := io.Copy(c.Out, response.Body); err != nil {
		return cli.Failf("Error reading response: %w", err)
	}
	return nil
}

// body is standard input, unless that is empty or a terminal.
func (o *operatorAPI) body(c *cli.Call) io.Reader {
	if file, ok := c.In.(*os.File); ok {
		if info, err := file.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
			return nil
		}
	}
	if o.method == http.MethodGet {
		return nil
	}
	body := bufio.NewReader(c.In)
	if _, err := body.Peek(1); errors.Is(err, io.EOF) {
		return nil
	}
	return body
}

func headerLines(header http.Header) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			lines = append(lines, name+": "+value)
		}
	}
	return lines
}

func traceHeaders(c *cli.Call, arrow, first string, header http.Header) {
	if !c.Verbose() {
		return
	}
	header = header.Clone()
	for _, secret := range []string{"X-Nomad-Token", "Authorization"} {
		if header.Get(secret) != "" {
			header.Set(secret, "(hidden)")
		}
	}
	for _, line := range append([]string{first}, headerLines(header)...) {
		c.WriteLine(c.Err, arrow+" "+line)
	}
}

func curlCommand(c *cli.Call, request *http.Request) string {
	parts := []string{"curl"}
	option := func(name, value string) {
		if value != "" {
			parts = append(parts, name+" "+format.ShellQuote(value))
		}
	}
	if request.Method != http.MethodGet || request.Body != nil {
		option("-X", request.Method)
	}
	if request.Body != nil {
		option("--data-binary", "@-")
	}
	for _, line := range headerLines(request.Header) {
		option("-H", line)
	}
	if socket, ok := strings.CutPrefix(c.Config.Address, "unix://"); ok {
		option("--unix-socket", socket)
	}
	tls, target := c.Config.TLSConfig, *request.URL
	option("--cacert", tls.CACert)
	option("--capath", tls.CAPath)
	option("--cert", tls.ClientCert)
	option("--key", tls.ClientKey)
	if tls.Insecure {
		parts = append(parts, "--insecure")
	}
	if tls.TLSServerName != "" && target.Scheme == "https" {
		port := cmp.Or(target.Port(), "443")
		option("--connect-to", "::"+net.JoinHostPort(target.Hostname(), port))
		target.Host = net.JoinHostPort(tls.TLSServerName, port)
	}
	return strings.Join(append(parts, format.ShellQuote(target.String())), " \\\n  ")
}
