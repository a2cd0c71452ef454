package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"

	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/internal/refdoc/doctest"
	"github.com/drover/drover/internal/schema"
)

const withoutEffect = "any"

func TestReferencePage(t *testing.T) {
	l := newLoader(false)
	facts := optionFacts(&l.config.Client)
	plugins := append(slices.Collect(maps.Keys(l.sections.Plugins)), "raw_exec")
	plugins = slices.DeleteFunc(plugins, func(name string) bool { return name == "nomad-driver-podman" }) // another name for podman
	for path, key := range schema.List(l.root, map[string][]string{"plugin": plugins, "keyring": {"aead"}}) {
		facts[path] = factOf(path, key)
	}
	for _, name := range plugins {
		delete(facts, "plugin."+name) // its config block stands for it
	}
	facts["client.options"] = refdoc.Fact{Type: "map", Block: "client.options"}
	foldBlocksWithoutEffect(facts)

	page := doctest.Describe(t, "reference.txt", facts)
	last := page.Sections[len(page.Sections)-1]
	var rows [][]string
	for _, s := range page.Sections {
		for _, e := range s.Entries {
			test.Eq(t, s == last, e.Type == withoutEffect, test.Sprintf("%s: the last section is for the keys without effect", e.Names))
			if s == last {
				rows = append(rows, []string{"`" + strings.Join(e.Names, "`, `") + "`", e.Text})
			}
		}
	}
	last.Text, last.Entries = last.Text+"\n\n"+refdoc.Table([]string{"Keys", "Reason"}, rows), nil
	doctest.Generated(t, "agent.md", "agent/config/reference.txt", page.KeysMarkdown())
}

func factOf(path string, key schema.Declaration) refdoc.Fact {
	switch {
	case key.Block:
		return refdoc.Fact{Type: "block", Default: refdoc.None, Block: path}
	case key.Type == nil:
		return refdoc.Fact{Type: withoutEffect, Default: refdoc.None}
	}
	// Only sizes are that large.
	initial := strings.NewReplacer("000000000`", "GB`", "000000`", "MB`").Replace(refdoc.Literal(key.Default))
	return refdoc.Fact{Type: refdoc.TypeName(key.Type), Default: initial}
}

func optionFacts(c *Client) refdoc.Facts {
	facts := refdoc.Facts{}
	add := func(name, value string) {
		facts["client.options."+name] = refdoc.Fact{Type: "string", Default: refdoc.Literal(reflect.ValueOf(value))}
	}
	for name, list := range c.optionLists() {
		add(name, strings.Join(*list, ", "))
	}
	for name := range dockerOptions {
		add(name, "")
	}
	add("fingerprint.denylist", "")
	add(rawExecOption, "false")
	return facts
}

// foldBlocksWithoutEffect makes one key of each block that holds only keys without effect.
func foldBlocksWithoutEffect(facts refdoc.Facts) {
	for block, fact := range facts {
		inside := slices.DeleteFunc(slices.Collect(maps.Keys(facts)), func(path string) bool { return !strings.HasPrefix(path, block+".") })
		if fact.Block != "" && !slices.ContainsFunc(inside, func(path string) bool { return facts[path].Type != withoutEffect }) {
			maps.DeleteFunc(facts, func(path string, _ refdoc.Fact) bool { return slices.Contains(inside, path) })
			facts[block] = refdoc.Fact{Type: withoutEffect, Default: refdoc.None}
		}
	}
}
