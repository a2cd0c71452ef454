package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

func TestReadHelpKeepsOnlyNames(t *testing.T) {
	names := readHelp(`Usage: nomad sheep count [options]
Alias: nomad count <flock>
Alias: nomad flock count

  Counts them, unless
  -prose says otherwise.

Examples:
    count  them twice

Options:
-margin=<n>
    Wins over
    -more-prose.
  -tight
    Follows without a gap.

 -one: Less far in.

	-tab

  -a, -all <which>
    Not supported: too many.

Subcommands:
    black       The odd ones
    at-night    The others
`)
	must.Eq(t, []string{"black", "at-night"}, names.members)
	must.Eq(t, []string{"count"}, names.aliases)
	must.Eq(t, []string{"-a", "-all", "-margin", "-one", "-tab", "-tight"}, names.flags)
	must.Eq(t, []string{"-a", "-all"}, names.unsupported)

	must.SliceEmpty(t, readHelp("General Options:\n\n  -address\n\nSubcommands:\n    list  Lists\n").flags)
}

// script stands in for a binary. It answers by the shell patterns that it is given, or else exits 127.
func script(t *testing.T, answers string) binary {
	t.Helper()
	b := binary{home: t.TempDir()}
	b.path = filepath.Join(b.home, "nomad")
	must.NoError(t, os.WriteFile(b.path, []byte("#!/bin/sh\ncase \"$*\" in\n"+answers+"\n*) exit 127;;\nesac\n"), 0o755))
	return b
}

const listsJob = `-help) printf 'Commands:\n    job  Jobs\n';;` + "\n"

func TestLearnFindsWhatDroverDoesNotKnow(t *testing.T) {
	found, err := script(t, listsJob+`
		'job -help') printf 'Subcommands:\n    shear  New\n    stop  Old\n';;
		'job shear -help') printf 'Alias: nomad shear\n\n  -all\n';;
		'job stop -help') printf '  -gently\n\n  -purge\n';;
		'shear -help'|'plan -help') ;;
		'job run -output -json -') echo '{"Job": {"Wool": null, "Meta": {"*": "x"},
			"TaskGroups": [{"Volumes": {"*": {"Name": "x", "Fleece": {"Depth": 0}}}}]}}';;`).learn(t.Context())
	must.NoError(t, err)
	must.MapContainsKey(t, found.commands, "plan")
	must.MapNotContainsKey(t, found.commands, "logs")

	own, err := ownSurface()
	must.NoError(t, err)
	must.Eq(t, "- Commands: `job shear`, `shear`\n"+
		"- Flags:\n  - `job stop`: `-gently`\n"+
		"- Job fields: `TaskGroups.Volumes.Fleece`, `Wool`\n", found.without(own).list())
}

func TestLearnNeverRecordsHalfASurface(t *testing.T) {
	for want, answers := range map[string]string{
		"lists no commands":              `-help) echo 'Another layout';;`,
		"nomad job -help: exit status 3": listsJob + `'job -help') exit 3;;`,
		"nomad logs -help: signal":       listsJob + `'job -help') ;; 'logs -help') kill -9 $$;;`,
		"more than 6 words":              listsJob + `job*) printf 'Subcommands:\n    again  Again\n';;`,
		"holds no job":                   listsJob + `job*) echo '{}';;`,
	} {
		_, err := script(t, answers).learn(t.Context())
		must.ErrorContains(t, err, want)
	}
}
