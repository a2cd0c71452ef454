package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/migrate/transfer"
)

// exitNeedsAttention says that a migrate command ran to its end, and left something to the operator.
const exitNeedsAttention = 2

// A migrationReport prints what a migrate command finds or does.
type migrationReport struct {
	json    bool
	entries []transfer.Entry
}

func (r *migrationReport) Flags(f *cli.FlagSet) {
	f.Bool(&r.json, "json", "Print the report as JSON, at the end.")
}

func entryLine(entry transfer.Entry) string {
	line := fmt.Sprintf("%-9s  %s", entry.Verdict, format.Text(entry.String()))
	if entry.Detail != "" {
		line += ": " + format.Text(strings.Join(strings.Fields(entry.Detail), " "))
	}
	return line
}

// progress prints each entry as it comes.
func (r *migrationReport) progress(c *cli.Call) transfer.Progress {
	return func(done, total int, entry transfer.Entry) {
		r.entries = append(r.entries, entry)
		if !r.json {
			c.Printf("[%*d/%d] %s", len(fmt.Sprint(total)), done, total, entryLine(entry))
		}
	}
}

func (r *migrationReport) linesWhere(wanted func(transfer.Verdict) bool) (lines []string) {
	for _, verdict := range transfer.Verdicts {
		for _, entry := range r.entries {
			if entry.Verdict == verdict && wanted(verdict) {
				lines = append(lines, entryLine(entry))
			}
		}
	}
	return lines
}

func (r *migrationReport) section(c *cli.Call, heading string, lines []string) {
	if len(lines) > 0 && !r.json {
		c.Section(heading, strings.Join(lines, "\n"))
	}
}

// differences lists each difference once, followed by the objects that it applies to.
func (r *migrationReport) differences() (lines []string) {
	var details []string
	subjects := map[string][]string{}
	for _, entry := range r.entries {
		if entry.Verdict != transfer.Differs {
			continue
		}
		if subjects[entry.Detail] == nil {
			details = append(details, entry.Detail)
		}
		subjects[entry.Detail] = append(subjects[entry.Detail], format.Text(entry.String()))
	}
	for _, detail := range details {
		lines = append(lines, detail, format.Wrap(strings.Join(subjects[detail], ", "), 4))
	}
	return lines
}

// printCheck prints all that a check found, and gives the exit code.
func (r *migrationReport) printCheck(c *cli.Call, check *transfer.Check) error {
	r.entries = check.Entries
	r.section(c, "Needs attention", r.linesWhere(transfer.Verdict.NeedsAttention))
	r.section(c, "Good to know", r.linesWhere(func(v transfer.Verdict) bool { return !v.NeedsAttention() && v != transfer.Differs }))
	r.section(c, "Behaves differently", r.differences())
	return r.finish(c, fmt.Sprintf("Checked %d in all", check.Examined))
}

// finish prints the totals, or the JSON, and gives the exit code.
func (r *migrationReport) finish(c *cli.Call, opening string) error {
	var totals []string
	for _, verdict := range transfer.Verdicts {
		if n := len(r.linesWhere(func(v transfer.Verdict) bool { return v == verdict })); n > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", n, verdict))
		}
	}
	if len(totals) == 0 {
		totals = []string{"nothing to report"}
	}
	if !r.json {
		c.Printf("\n%s: %s.", opening, strings.Join(totals, ", "))
	} else if err := c.PrintJSON(append([]transfer.Entry{}, r.entries...)); err != nil {
		return err
	}
	if slices.ContainsFunc(r.entries, func(e transfer.Entry) bool { return e.Verdict.NeedsAttention() }) {
		return cli.ExitWith(exitNeedsAttention, nil)
	}
	return nil
}
