package command

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// dataFlags are -json and -t, which print objects in place of tables.
type dataFlags struct {
	json     bool
	template string
}

func (d *dataFlags) flags(f *flagSet) {
	f.bool(&d.json, "json", "Print JSON.")
	f.string(&d.template, "t=<template>", "Print through a Go template, which may use Sprig's functions.")
}

func (d *dataFlags) wanted() bool { return d.json || d.template != "" }

// print writes the value through the template, or else as JSON.
func (d *dataFlags) print(c *call, value any) (err error) {
	var text string
	switch {
	case d.json && d.template != "":
		return failf("Both json and template formatting are not allowed")
	case d.template != "":
		text, err = format.Template(d.template, value)
	default:
		text, err = format.JSON(value)
	}
	if err != nil {
		return failf("Error formatting the data: %w", err)
	}
	c.println(text)
	return nil
}

// pageFlags narrow a list and cut it into pages.
type pageFlags struct {
	filter, token string
	perPage       int32
}

func (p *pageFlags) flags(f *flagSet) {
	f.string(&p.filter, "filter=<expression>", "List only what matches the expression.")
	f.custom("per-page=<count>", "List at most this many.", func(value string) error {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil || n < 0 {
			return errors.New("want a number from 0 to " + strconv.Itoa(math.MaxInt32))
		}
		p.perPage = int32(n)
		return nil
	})
	f.string(&p.token, "page-token=<token>", "Go on where the previous page ended.")
}

func (p *pageFlags) query(c *call) *api.QueryOptions {
	q := c.query("")
	q.Filter, q.PerPage, q.NextToken = p.filter, p.perPage, p.token
	q.Params = map[string]string{}
	return q
}

// printNextPage shows the command for the next page, if there is one.
func (p *pageFlags) printNextPage(c *call, meta *api.QueryMeta) {
	if meta.NextToken == "" {
		return
	}
	words := []string{"nomad"}
	for i := 0; i < len(c.args); i++ {
		// The ACL token is left out because output ends up in logs.
		name, _, joined := strings.Cut(strings.TrimLeft(c.args[i], "-"), "=")
		if !strings.HasPrefix(c.args[i], "-") || (name != "page-token" && name != "token") {
			words = append(words, shellQuote(c.args[i]))
		} else if !joined {
			i++
		}
	}
	c.printf("\nResults have been paginated. To get the next page run:\n\n%s -page-token %s",
		strings.Join(words, " "), shellQuote(meta.NextToken))
}

// shellQuote makes one word of s for a POSIX shell.
func shellQuote(s string) string {
	if plain, _ := regexp.MatchString(`^[\w@%+=:,./-]+$`, s); plain {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// when prints one of the API's nanosecond times: as an age, or exactly with -verbose.
func (c *call) when(unixNano int64) string {
	if c.verbose() {
		return timestamp(unixNano)
	}
	return age(unixNano)
}

func timestamp(unixNano int64) string { return format.Time(time.Unix(0, unixNano)) }

func age(unixNano int64) string { return format.Relative(time.Unix(0, unixNano), time.Now()) }

// deref reads one of the API's optional fields.
func deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
