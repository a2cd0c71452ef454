package config

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// An agentFlag is another way to give a key, and merges as a last file would.
type agentFlag struct {
	name string
	arg  string // what the help calls the value; empty for a switch
	path string // of the key; empty for -config and -dev
	help string

	// value builds the key's value. Without it, that is the argument itself.
	value func(arg hcltree.Node) (hcltree.Node, error)
}

var flagSections = []struct {
	title string
	flags []agentFlag
}{
	{"General options", []agentFlag{
		{name: "config", arg: "path", help: "A file, or a folder of .hcl and .json files. Repeat it to merge several."},
		{name: "dev", help: "Run a server and a client on loopback, with raw_exec on and no lasting state."},
		{name: "data-dir", arg: "path", path: "data_dir", help: "Where the agent keeps its state. Must be absolute."},
		{name: "bind", arg: "address", path: "bind_addr", help: "Address to listen on. Default: 0.0.0.0, or 127.0.0.1 with -dev."},
		{name: "node", arg: "name", path: "name", help: "This agent's name. Default: the host name."},
		{name: "dc", arg: "name", path: "datacenter", help: "This agent's datacenter. Default: dc1."},
		{name: "region", arg: "name", path: "region", help: "This agent's region. Default: global."},
		{name: "log-level", arg: "level", path: "log_level", help: "trace, debug, info, warn, error or off. Default: info, or debug with -dev."},
		{name: "log-json", path: "log_json", help: "Write each log line as JSON."},
		{name: "log-include-location", path: "log_include_location", help: "Add the source file and line to each log line."},
	}},
	{"Server options", []agentFlag{
		{name: "server", path: "server.enabled", help: "Run a server."},
		{name: "bootstrap-expect", arg: "count", path: "server.bootstrap_expect", help: "Form a new cluster once this many servers have met."},
		{name: "encrypt", arg: "key", path: "server.encrypt", help: "The gossip key: 16, 24 or 32 bytes in base64."},
		{name: "join", arg: "address", path: "server.server_join.start_join", value: oneItem, help: "A server to join once, at start. May be repeated."},
		{name: "retry-join", arg: "address", path: "server.server_join.retry_join", value: oneItem, help: "A server to keep trying to join. May be repeated."},
		{name: "retry-max", arg: "count", path: "server.server_join.retry_max", help: "Give up -retry-join after this many tries. Default: never."},
		{name: "retry-interval", arg: "duration", path: "server.server_join.retry_interval", help: "Pause between the tries of -retry-join. Default: 30s."},
		{name: "rejoin", path: "server.rejoin_after_leave", help: "Return to the cluster even after having left it."},
		{name: "raft-protocol", arg: "version", path: "server.raft_protocol", help: "Must be 3."},
	}},
	{"Client options", []agentFlag{
		{name: "client", path: "client.enabled", help: "Run a client."},
		{name: "servers", arg: "addresses", path: "client.servers", value: commaItems, help: "Servers to connect to, as host:port, separated by commas."},
		{name: "state-dir", arg: "path", path: "client.state_dir", help: "Where the client keeps its state. Default: client, in the data folder."},
		{name: "alloc-dir", arg: "path", path: "client.alloc_dir", help: "Where allocations keep their files. Default: alloc, in the data folder."},
		{name: "host-volumes-dir", arg: "path", path: "client.host_volumes_dir", help: "Where dynamic host volumes are made. Default: host_volumes, in the data folder."},
		{name: "node-class", arg: "name", path: "client.node_class", help: "A class that jobs can constrain on."},
		{name: "node-pool", arg: "name", path: "client.node_pool", help: "The node pool to register in. Default: default."},
		{name: "meta", arg: "key=value", path: "client.meta", value: oneEntry, help: "One entry of node metadata. May be repeated."},
		{name: "network-interface", arg: "name", path: "client.network_interface", help: "The interface whose addresses allocations get."},
		{name: "preferred-address-family", arg: "family", path: "client.preferred_address_family", help: "ipv4 or ipv6: which of that interface's addresses come first."},
	}},
	{"Consul options", consulFlags},
	{"Vault options", []agentFlag{
		{name: "vault-enabled", path: "vault.enabled", help: "Give tasks with a vault block a token."},
		{name: "vault-address", arg: "url", path: "vault.address", help: "Where Vault is."},
		{name: "vault-create-from-role", arg: "role", path: "vault.create_from_role", help: "The role for tasks that name none."},
		{name: "vault-ca-file", arg: "path", path: "vault.ca_file", help: "The authority that signed Vault's certificate."},
		{name: "vault-ca-path", arg: "path", path: "vault.ca_path", help: "A folder of such authorities."},
		{name: "vault-cert-file", arg: "path", path: "vault.cert_file", help: "The certificate to show to Vault."},
		{name: "vault-key-file", arg: "path", path: "vault.key_file", help: "That certificate's key."},
		{name: "vault-tls-server-name", arg: "name", path: "vault.tls_server_name", help: "The name to expect in Vault's certificate."},
		{name: "vault-tls-skip-verify", path: "vault.tls_skip_verify", help: "Accept any certificate from Vault."},
	}},
	{"ACL options", []agentFlag{
		{name: "acl-enabled", path: "acl.enabled", help: "Require a token that allows each request."},
	}},
}

// These flags are upstream's, and draw a warning.
var (
	devVariants = []string{"dev-connect", "dev-consul", "dev-vault"}

	noEffectSwitches = strings.Fields(`eventlog vault-allow-unauthenticated`)

	noEffectFlags = strings.Fields(`
		acl-replication-token client-intro-token eventlog-level host-volume-plugin-dir
		network-speed plugin-dir
		vault-token`)
)

func oneItem(arg hcltree.Node) (hcltree.Node, error) {
	return hcltree.Node{Pos: arg.Pos, Kind: hcltree.List, Children: []hcltree.Node{arg}}, nil
}

func commaItems(arg hcltree.Node) (hcltree.Node, error) {
	items := hcltree.Node{Pos: arg.Pos, Kind: hcltree.List}
	for _, item := range schema.SplitList(arg.Text) {
		items.Children = append(items.Children, hcltree.Node{Pos: arg.Pos, Text: item})
	}
	return items, nil
}

func oneEntry(arg hcltree.Node) (hcltree.Node, error) {
	name, value, ok := strings.Cut(arg.Text, "=")
	if !ok {
		return hcltree.Node{}, errors.New("must be KEY=VALUE")
	}
	return hcltree.Node{Pos: arg.Pos, Kind: hcltree.Block, Children: []hcltree.Node{{Pos: arg.Pos, Name: name, Text: value}}}, nil
}

// commandLine is what the flags say.
type commandLine struct {
	dev      bool
	paths    []string
	settings []hcltree.Node // one top-level key each
	ignored  []hcltree.Node
	variants []hcltree.Pos
}

func parseFlags(args []string) (*commandLine, error) {
	cmd := &commandLine{}
	set := cmd.flagSet()
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	if set.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %s: the agent takes only flags; give files with -config", schema.Quote(set.Arg(0)))
	}
	cmd.dev = cmd.dev || len(cmd.variants) > 0
	return cmd, nil
}

func (cmd *commandLine) flagSet() *flag.FlagSet {
	set := flag.NewFlagSet("agent", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	define := func(name string, isSwitch bool, use func(arg hcltree.Node) error) {
		take := func(s string) error { return use(hcltree.Node{Pos: hcltree.Pos{Source: "-" + name}, Text: s}) }
		if isSwitch {
			set.BoolFunc(name, "", take)
		} else {
			set.Func(name, "", take)
		}
	}
	for _, section := range flagSections {
		for _, f := range section.flags {
			define(f.name, f.arg == "", func(arg hcltree.Node) error { return cmd.take(f, arg) })
		}
	}
	for _, name := range devVariants {
		define(name, true, cmd.takeDevVariant)
	}
	for _, name := range slices.Concat(noEffectSwitches, noEffectFlags) {
		define(name, slices.Contains(noEffectSwitches, name), func(arg hcltree.Node) error {
			cmd.ignored = append(cmd.ignored, arg)
			return nil
		})
	}
	return set
}

func (cmd *commandLine) take(f agentFlag, arg hcltree.Node) (err error) {
	switch f.name {
	case "config":
		cmd.paths = append(cmd.paths, arg.Text)
	case "dev":
		cmd.dev, err = schema.Bool(arg.Text)
	default:
		if f.value != nil {
			arg, err = f.value(arg)
		}
		cmd.settings = append(cmd.settings, hcltree.Nest(strings.Split(f.path, "."), arg))
	}
	return err
}

func (cmd *commandLine) takeDevVariant(arg hcltree.Node) error {
	on, err := schema.Bool(arg.Text)
	if on {
		cmd.variants = append(cmd.variants, arg.Pos)
	}
	return err
}

func (cmd *commandLine) mergeInto(l *loader) {
	// A block for each flag lets a flag be repeated, as a block may be.
	var blocks []hcltree.Node
	for _, s := range cmd.settings {
		blocks = append(blocks, hcltree.Node{Kind: hcltree.Block, Children: []hcltree.Node{s}})
	}
	l.root(l.Decoder, "", blocks)

	for _, s := range cmd.settings {
		roleIsOff := s.Name == "server" && !l.config.Server.Enabled || s.Name == "client" && !l.config.Client.Enabled
		if roleIsOff && !asksForNothing(s) {
			l.WarnAt(s.Pos, "", "has no effect, because this agent runs no %s", s.Name)
		}
	}
	for _, arg := range cmd.ignored {
		noEffect(l.Decoder, "", []hcltree.Node{arg})
	}
	for _, at := range cmd.variants {
		l.WarnAt(at, "", "is the same as -dev in this version of Drover")
	}
}

// FlagNames lists the flags that have an effect, each with its dash.
func FlagNames() []string {
	var names []string
	for _, section := range flagSections {
		for _, f := range section.flags {
			names = append(names, "-"+f.name)
		}
	}
	return names
}

// Help is the help text of `nomad agent`.
func Help() string {
	var help strings.Builder
	help.WriteString(`Usage: nomad agent [options]

  Runs a server, a client or both, until it is interrupted. Settings come from
  the -config files in the order given, and flags go on top of those.
`)
	for _, section := range flagSections {
		fmt.Fprintf(&help, "\n%s:\n", section.title)
		for _, f := range section.flags {
			usage := "-" + f.name
			if f.arg != "" {
				usage += "=<" + f.arg + ">"
			}
			fmt.Fprintf(&help, "\n  %s\n    %s\n", usage, f.help)
		}
	}
	help.WriteString("\nAccepted with a warning:\n")
	for _, name := range devVariants {
		fmt.Fprintf(&help, "\n  -%s\n    Not supported: it acts as -dev.\n", name)
	}
	for _, name := range slices.Sorted(slices.Values(slices.Concat(noEffectSwitches, noEffectFlags))) {
		fmt.Fprintf(&help, "\n  -%s\n    Not supported: it has no effect.\n", name)
	}
	return strings.TrimSuffix(help.String(), "\n")
}
