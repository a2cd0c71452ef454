package command

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

var _ = register[operatorAPI](&command{
	name:     "operator api",
	args:     "<path>",
	synopsis: "Send a request to the HTTP API",
	help: `It adds the address, token, region, namespace and TLS settings that other commands use, and
prints the body of the response. What is piped to it is the body of the request. As with curl, the
exit code is 0 whatever the status of the response.

  nomad operator api /v1/jobs`,
})

type operatorAPI struct {
	method, filter string
	header         http.Header
	dryRun         bool
}

func (o *operatorAPI) flags(f *flagSet) {
	o.header = http.Header{}
	f.string(&o.method, "X=<method>", "The HTTP method. Default: POST with a body, else GET.")
	f.custom("H=<header>", `A header to add, as "Name: value". May be repeated.`, func(line string) error {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return errors.New(`want "Name: value"`)
		}
		o.header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		return nil
	})
	f.string(&o.filter, "filter=<expression>", "List only what matches the expression.")
	f.bool(&o.dryRun, "dryrun", "Print a curl command for the request, token included, and send nothing.")
	f.bool(new(bool), "verbose", "Print the headers of the request and the response to standard error.")
}

func (o *operatorAPI) run(c *call, args []string) error {
	target, err := o.target(c, args[0])
	if err != nil {
		return failf("Error turning path into URL: %w", err)
	}
	body, method := o.body(c), http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(c.ctx, cmp.Or(o.method, method), target.String(), body)
	if err != nil {
		return failf("Error making request: %w", err)
	}
	request.Header = o.header
	if token := c.config.SecretID; token != "" && o.header.Get("X-Nomad-Token") == "" {
		request.Header.Set("X-Nomad-Token", token)
	}
	if auth := c.config.HttpAuth; auth != nil && o.header.Get("Authorization") == "" {
		request.SetBasicAuth(auth.Username, auth.Password)
	}
	if o.dryRun {
		c.println(curlCommand(c, request))
		return nil
	}

	traceHeaders(c, ">", request.Method+" "+target.RequestURI()+" "+request.Proto, request.Header)
	response, err := c.client.Raw().Do(request)
	if err != nil {
		return failf("Error performing request: %w", err)
	}
	defer response.Body.Close()
	traceHeaders(c, "<", response.Proto+" "+response.Status, response.Header)
	if _, err := io.Copy(c.Out, response.Body); err != nil {
		return failf("Error reading response: %w", err)
	}
	return nil
}

// target resolves a path, or a whole URL, against the agent's address.
func (o *operatorAPI) target(c *call, path string) (*url.URL, error) {
	base, err := url.Parse(c.config.Address)
	if err != nil {
		return nil, err
	}
	if base.Scheme == "unix" {
		base = &url.URL{Scheme: "http", Host: "127.0.0.1"}
	}
	target, err := base.Parse(path)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(target.RawQuery)
	for name, value := range map[string]string{"region": c.config.Region, "namespace": c.config.Namespace, "filter": o.filter} {
		if value != "" && !query.Has(name) {
			query.Set(name, value)
		}
	}
	target.RawQuery = query.Encode()
	return target, err
}

// body is standard input, unless that is empty or a terminal.
func (o *operatorAPI) body(c *call) io.Reader {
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

func traceHeaders(c *call, arrow, first string, header http.Header) {
	if !c.verbose() {
		return
	}
	header = header.Clone()
	for _, secret := range []string{"X-Nomad-Token", "Authorization"} {
		if header.Get(secret) != "" {
			header.Set(secret, "(hidden)")
		}
	}
	for _, line := range append([]string{first}, headerLines(header)...) {
		c.writeLine(c.Err, arrow+" "+line)
	}
}

func curlCommand(c *call, request *http.Request) string {
	parts := []string{"curl"}
	option := func(name, value string) {
		if value != "" {
			parts = append(parts, name+" "+shellQuote(value))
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
	if socket, ok := strings.CutPrefix(c.config.Address, "unix://"); ok {
		option("--unix-socket", socket)
	}
	tls, target := c.config.TLSConfig, *request.URL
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
	return strings.Join(append(parts, shellQuote(target.String())), " \\\n  ")
}
