package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/drover/drover/internal/refdoc"
)

// A Topic is a block or a field.
type Topic struct {
	// Path is the block, or the block and the field: "update", "update.canary", "docker.auth.username".
	Path                string
	Type, Default, Text string
	// File is the page of docs/reference that has it.
	File string

	// These are set for a block. Outer and Inner are the blocks that it may stand in, and those that it may hold.
	Example      string
	Fields       []Topic
	Outer, Inner []string
}

// topics returns all of them, sorted by path.
func (r *Reference) topics() []Topic {
	all := slices.Concat(topicsOf(r.Job, "job.md"), topicsOf(r.Drivers, "drivers.md"))
	slices.SortFunc(all, func(a, b Topic) int { return cmp.Compare(a.Path, b.Path) })
	return all
}

func topicsOf(page *refdoc.Page, file string) []Topic {
	var fields []Topic
	blocks := map[string]Topic{}
	for _, s := range page.Sections {
		for _, block := range s.Blocks {
			outer, inner := page.Neighbours(block)
			blocks[block] = Topic{Path: block, Type: "block", Text: s.Text, Example: s.Example, File: file, Outer: outer, Inner: inner}
		}
		for _, e := range s.Entries {
			for _, path := range s.Paths(e) {
				field := Topic{Path: path, Type: e.Type, Default: e.Default, Text: e.Text, File: file}
				if fields = append(fields, field); page.Facts[path].Block != "" {
					field.Example, field.Default = s.Example, ""
					blocks[path] = field
				}
			}
		}
	}
	all := slices.DeleteFunc(slices.Clone(fields), func(field Topic) bool { return blocks[field.Path].Path != "" })
	for _, block := range blocks {
		block.Fields = slices.DeleteFunc(slices.Clone(fields), func(field Topic) bool { return !strings.HasPrefix(field.Path, block.Path+".") })
		all = append(all, block)
	}
	for path, fact := range page.Facts {
		if fact.Text != "" {
			all = append(all, Topic{Path: path, Type: fact.Type, Text: fact.Text, File: file})
		}
	}
	return all
}

// spellings returns each whole path that leads to a topic, such as "job.group.update.canary", with the topic's own path.
func (r *Reference) spellings(topics []Topic) map[string]string {
	whole := map[string]string{}
	var descend func(prefix, block string)
	descend = func(prefix, block string) {
		whole[prefix] = block
		for path, fact := range r.Job.Facts {
			if key, inside := strings.CutPrefix(path, block+"."); inside && r.Job.Section(fact.Block) != nil {
				descend(prefix+"."+key, fact.Block)
			} else if inside {
				whole[prefix+"."+key] = path
			}
		}
	}
	for path, fact := range r.Job.Facts {
		if path == fact.Block {
			descend(path, path)
		}
	}
	for _, topic := range topics {
		if driver, key, isKey := strings.Cut(topic.Path, "."); topic.File == "drivers.md" {
			whole[topic.Path] = topic.Path
			if isKey {
				// Each driver has its own config.command, so its name comes first.
				whole[driver+".job.group.task.config."+key], whole[driver+".config."+key] = topic.Path, topic.Path
			}
		}
	}
	return whole
}

// Find returns what a name may mean. The name is a whole path, or any end of one.
func (r *Reference) Find(name string) []Topic {
	topics := r.topics()
	paths := map[string]bool{}
	for spelling, path := range r.spellings(topics) {
		if strings.HasSuffix("."+spelling, "."+name) {
			paths[path] = true
		}
	}
	// "migrate" is the block, although ephemeral_disk has a field of that name.
	if paths[name] {
		paths = map[string]bool{name: true}
	}
	return slices.DeleteFunc(topics, func(topic Topic) bool { return !paths[topic.Path] })
}

// Names returns the path of every topic.
func (r *Reference) Names() (names []string) {
	for _, topic := range r.topics() {
		names = append(names, topic.Path)
	}
	return names
}

// Nearest returns the five paths that are most like a name that Find does not know.
func (r *Reference) Nearest(name string) []string {
	name = name[:min(len(name), 100)]
	last := func(path string) string { return path[strings.LastIndex(path, ".")+1:] }
	distances := map[string]int{}
	for _, path := range r.Names() {
		// The last word counts most, and the rest decides between fields of one name.
		distance := levenshtein.Distance(last(name), last(path), nil)
		if len(last(name)) > 2 && strings.Contains(last(path), last(name)) {
			distance = min(distance, 1)
		}
		distances[path] = 100*distance + levenshtein.Distance(name, path, nil)
	}
	return slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})[:5]
}
