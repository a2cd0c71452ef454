package cli

import (
	_ "embed"
	"errors"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/format"
)

// DataFlags are -json and -t, which print objects in place of tables.
type DataFlags struct {
	JSON     bool
	Template string
}

func (d *DataFlags) Flags(f *FlagSet) {
	f.Bool(&d.JSON, "json", "Print JSON.")
	f.String(&d.Template, "t=<template>", "Print through a Go template, which may use Sprig's functions.")
}

// Wanted reports whether -json or -t was given.
func (d *DataFlags) Wanted() bool { return d.JSON || d.Template != "" }

// Print writes the value through the template, or else as JSON.
func (d *DataFlags) Print(c *Call, value any) (err error) {
	var text string
	switch {
	case d.JSON && d.Template != "":
		return Failf("Both json and template formatting are not allowed")
	case d.Template != "":
		text, err = format.Template(d.Template, value)
	default:
		text, err = format.JSON(value)
	}
	if err != nil {
		return Failf("Error formatting the data: %w", err)
	}
	c.Println(text)
	return nil
}

// PageFlags are the flags that filter and paginate a list.
type PageFlags struct {
	filter, token string
	PerPage       int32
}

func (p *PageFlags) Flags(f *FlagSet) {
	f.String(&p.filter, "filter=<expression>", "List only what matches the expression.")
	f.Func("per-page=<count>", "List at most this many.", func(value string) error {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil || n < 0 {
			return errors.New("want a number from 0 to " + strconv.Itoa(math.MaxInt32))
		}
		p.PerPage = int32(n)
		return nil
	})
	f.String(&p.token, "page-token=<token>", "Go on where the previous page ended.")
}

// Query returns the options that request the chosen page.
func (p *PageFlags) Query(c *Call) *api.QueryOptions {
	q := c.Query("")
	q.Filter, q.PerPage, q.NextToken = p.filter, p.PerPage, p.token
	q.Params = map[string]string{}
	return q
}

// PrintNextPage shows the command for the next page, if there is one.
func (p *PageFlags) PrintNextPage(c *Call, meta *api.QueryMeta) {
	if meta.NextToken == "" {
		return
	}
	words := []string{"nomad"}
	for i := 0; i < len(c.args); i++ {
		// The ACL token is left out because output ends up in logs.
		name, _, joined := strings.Cut(strings.TrimLeft(c.args[i], "-"), "=")
		if !strings.HasPrefix(c.args[i], "-") || (name != "page-token" && name != "token") {
			words = append(words, format.ShellQuote(c.args[i]))
		} else if !joined {
			i++
		}
	}
	c.Printf("\nResults have been paginated. To get the next page run:\n\n%s -page-token %s",
		strings.Join(words, " "), format.ShellQuote(meta.NextToken))
}

// When formats one of the API's nanosecond times: as an age, or exactly with -verbose.
func (c *Call) When(unixNano int64) string {
	if c.Verbose() {
		return format.Timestamp(unixNano)
	}
	return format.Age(unixNano)
}

// PrintJSON writes a value as -json does.
func (c *Call) PrintJSON(value any) error { return (&DataFlags{JSON: true}).Print(c, value) }

// PrintTableOr prints the table, or ifEmpty if it has no rows.
func (c *Call) PrintTableOr(table *format.Table, ifEmpty string) {
	if table.Empty() {
		c.Println(ifEmpty)
	} else {
		c.Println(table.String())
	}
}

// WriteNewFile creates a file that must not exist yet, and removes it if the write fails.
func WriteNewFile(name, text string, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(name)
	}
	return err
}

// PrintBlocks shows a section of several blocks of pairs, unless there are none.
func (c *Call) PrintBlocks(heading string, blocks []format.Pairs) {
	var texts []string
	for _, block := range blocks {
		texts = append(texts, block.String())
	}
	if len(texts) > 0 {
		c.Section(heading, strings.Join(texts, "\n\n"))
	}
}
