package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/posener/complete"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/jobspec/explain"
)

var jobExplainCommand = &cli.Command{
	Name:     "job explain",
	Args:     "[<name>]",
	Synopsis: "Describe a block or a field of a job file",
	Help: `Prints the type, the default and the meaning of a field, or the fields of a block with an example. It needs no agent.

		The name is a path, or any end of one: "group.update.auto_promote", "update.auto_promote" or "auto_promote".
		A key of a task's config is named by its driver, as in "docker.image", or for all drivers, as in "config.image".
		Without a name, it describes the job block.`,
	Complete: completeJobTopics,
	Local:    true,
	New:      func() cli.Runner { return new(jobExplain) },
}

type jobExplain struct{}

func (*jobExplain) Flags(*cli.FlagSet) {}

func (*jobExplain) Run(c *cli.Call, args []string) error {
	reference, err := explain.Load()
	if err != nil {
		return err
	}
	name := append(args, "job")[0]
	topics := reference.Find(name)
	if len(topics) == 0 {
		return cli.Failf("A job file has no block or field %.100q. The nearest names are:\n  %s", name, strings.Join(reference.Nearest(name), "\n  "))
	}
	var parts, pages []string
	for _, topic := range topics {
		parts, pages = append(parts, describeTopic(topic)...), append(pages, "docs/reference/"+topic.File)
	}
	slices.Sort(pages)
	c.Println(strings.Join(parts, "\n\n") + "\n\nSee also " + strings.Join(slices.Compact(pages), " and ") + " in /usr/share/doc/drover.")
	return nil
}

// describeTopic returns paragraphs.
func describeTopic(topic explain.Topic) []string {
	parts := []string{describeField(topic.Path, topic, 0)}
	if len(topic.Outer) > 0 {
		parts = append(parts, format.Wrap("It may stand in: "+strings.Join(topic.Outer, ", ")+".", 2))
	}
	if topic.Example != "" {
		parts = append(parts, "Example:", strings.ReplaceAll(strings.ReplaceAll("\n"+topic.Example, "\n", "\n  "), "\n  \n", "\n\n")[1:])
	}
	if len(topic.Fields) > 0 {
		parts = append(parts, "Fields:")
	}
	for _, field := range topic.Fields {
		parts = append(parts, describeField(strings.TrimPrefix(field.Path, topic.Path+"."), field, 2))
	}
	if len(topic.Inner) > 0 {
		parts = append(parts, "Blocks:", format.Wrap(strings.Join(topic.Inner, ", "), 2))
	}
	return parts
}

func describeField(name string, topic explain.Topic, indent int) string {
	about := topic.Type
	if topic.Default == "required" {
		about += ", required"
	} else if topic.Default != "" {
		about += ", default: " + topic.Default
	}
	return strings.Repeat(" ", indent) + name + " (" + strings.ReplaceAll(about, "`", "") + ")\n" + format.Wrap(withoutLinks(topic.Text), indent+2)
}

// withoutLinks keeps their words. Backticks stay, since they tell a value from the sentence around it.
func withoutLinks(markdown string) string {
	return regexp.MustCompile(`\[([^\[\]]+)\]\([^)]+\)`).ReplaceAllString(markdown, "$1")
}

// completeJobTopics proposes blocks, and their fields once a dot is typed.
func completeJobTopics(_ *cli.Call, typed complete.Args) []string {
	reference, err := explain.Load()
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(reference.Names(), func(name string) bool {
		return strings.Count(name, ".") > strings.Count(typed.Last, ".") && !strings.HasPrefix(name, typed.Last+".")
	})
}
