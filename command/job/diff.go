package job

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/scheduler/jobdiff"
)

var (
	diffMarks  = map[string]string{jobdiff.Added: "+ ", jobdiff.Deleted: "- ", jobdiff.Edited: "+/- "}
	diffStyles = map[string]cli.Style{
		jobdiff.Added: cli.Green, jobdiff.ForcesCreate: cli.Green,
		jobdiff.Deleted: cli.Red, jobdiff.ForcesDestroy: cli.Red,
		jobdiff.Edited: cli.Yellow, jobdiff.ForcesDestructive: cli.Yellow,
	}
)

// A diffLine is one line of a diff, with the lines that belong under it.
type diffLine struct {
	kind, text string
	below      []diffLine
	// braced adds a closing brace after the lines below, and spaced an empty line.
	braced, spaced bool
}

// A diffWriter lays out a job's diff.
type diffWriter struct {
	*cli.Call
	// verbose also shows the contents of a job, group or task that is added or deleted.
	verbose bool
	lines   []string
}

func diffText(c *cli.Call, diff *api.JobDiff, whole bool) string {
	w := &diffWriter{Call: c, verbose: whole}
	w.write(0, []diffLine{{kind: diff.Type, text: c.Paint(cli.Bold, fmt.Sprintf("Job: %q", diff.ID))}})
	body := w.part(diff.Type, diff.Fields, diff.Objects)
	for i, group := range diff.TaskGroups {
		line := w.group(group)
		line.spaced = i < len(diff.TaskGroups)-1
		body = append(body, line)
	}
	w.write(0, body)
	return strings.Join(w.lines, "\n")
}

func (w *diffWriter) group(diff *api.TaskGroupDiff) diffLine {
	var counts []string
	for update, n := range format.Sorted(diff.Updates) {
		counts = append(counts, fmt.Sprint(n, " ", update))
	}
	line := diffLine{
		kind:  diff.Type,
		text:  w.Paint(cli.Bold, fmt.Sprintf("Task Group: %q", diff.Name)) + format.InParens(strings.Join(counts, ", ")),
		below: w.part(diff.Type, diff.Fields, diff.Objects),
	}
	for _, task := range diff.Tasks {
		line.below = append(line.below, diffLine{
			kind:  task.Type,
			text:  w.Paint(cli.Bold, fmt.Sprintf("Task: %q", task.Name)) + w.notes(task.Annotations),
			below: w.part(task.Type, task.Fields, task.Objects),
		})
	}
	return line
}

func (w *diffWriter) part(kind string, fields []*api.FieldDiff, objects []*api.ObjectDiff) []diffLine {
	if kind != jobdiff.Edited && !w.verbose {
		return nil
	}
	return w.contents(fields, objects)
}

func (w *diffWriter) contents(fields []*api.FieldDiff, objects []*api.ObjectDiff) (lines []diffLine) {
	width := 0
	for _, field := range fields {
		width = max(width, utf8.RuneCountInString(format.Text(field.Name)))
	}
	for _, field := range fields {
		value := fmt.Sprintf("%q", field.New)
		switch field.Type {
		case jobdiff.Deleted:
			value = fmt.Sprintf("%q", field.Old)
		case jobdiff.Edited:
			value = fmt.Sprintf("%q => %q", field.Old, field.New)
		}
		text := fmt.Sprintf("%-*s %s%s", width+1, format.Text(field.Name)+":", value, w.notes(field.Annotations))
		lines = append(lines, diffLine{kind: field.Type, text: text})
	}
	for _, object := range objects {
		lines = append(lines, diffLine{kind: object.Type, text: object.Name + " {", below: w.contents(object.Fields, object.Objects), braced: true})
	}
	return lines
}

func (w *diffWriter) notes(annotations []string) string {
	if len(annotations) == 0 {
		return ""
	}
	var notes []string
	for _, annotation := range annotations {
		notes = append(notes, w.styled(annotation, annotation))
	}
	return " (" + strings.Join(notes, ", ") + ")"
}

func (w *diffWriter) styled(meaning, text string) string {
	if s, found := diffStyles[meaning]; found {
		return w.Paint(s, text)
	}
	return text
}

// write adds sibling lines to the output, with their texts aligned after the widest +/- mark.
func (w *diffWriter) write(indent int, siblings []diffLine) {
	width := 0
	for _, line := range siblings {
		width = max(width, len(diffMarks[line.kind]))
	}
	for _, line := range siblings {
		mark := diffMarks[line.kind]
		padding := width - len(mark)
		w.lines = append(w.lines, strings.Repeat(" ", indent)+w.styled(line.kind, mark)+strings.Repeat(" ", padding)+line.text)
		w.write(indent+padding+2, line.below)
		if line.braced {
			w.lines = append(w.lines, strings.Repeat(" ", indent+width)+"}")
		}
		if line.spaced {
			w.lines = append(w.lines, "")
		}
	}
}
