package refdoc

import (
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

var facts = Facts{"disk": {Block: "disk"}, "disk.size": {Type: "number", Default: "`300`"}}

func TestAPageJoinsFactsAndDescriptions(t *testing.T) {
	page, err := Read("# Disks\n\n== disk\nA disk.\n\n    disk {}\n- size <MiB>: Small\n  | large.\n", facts)
	must.NoError(t, err)
	must.Eq(t, "# Disks\n\nOn this page:\n[disk](#disk).\n\n## disk\n\nA disk.\n\n```hcl\ndisk {}\n```\n\n"+
		"| Name | Type | Default | Meaning |\n|---|---|---|---|\n| `size` | MiB | `300` | Small \\| large. |\n", page.KeysMarkdown())
}

func TestDescriptionsMustMatchTheCode(t *testing.T) {
	const whole = "== disk\n    disk {}\n- size: Its size.\n"
	for descriptions, want := range map[string]string{
		"== disk\n    disk {}\n":       "disk.size has no description",
		"- size: Its size.\n":          "disk has no description",
		"== disk\n- size: Its size.\n": "the block disk has no example",
		whole + "- speed: Fast.\n":     "disk.speed is described, but does not exist",
		whole + "== tape\n":            "the block tape is described, but does not exist",
		whole + "- size: Again.\n":     "disk.size is described twice",
		whole + "- speed\n":            "follows an entry, but is not one",
	} {
		_, err := Read(descriptions, facts)
		test.ErrorContains(t, err, want)
	}
}
