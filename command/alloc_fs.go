package command

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

var _ = register[allocFS](&command{
	name:     "alloc fs",
	aliases:  []string{"fs"},
	args:     "<allocation> [<path>]",
	synopsis: "List a directory of an allocation, or print a file",
	help:     "The path starts at the allocation's directory, which holds alloc/ and one directory for each task.",
	complete: completeAllocOrJob,
})

type allocFS struct {
	tailFlags
	target      allocTarget
	stat, exact bool
}

func (o *allocFS) flags(f *flagSet) {
	f.bool(&o.stat, "stat", "Describe the file or directory itself.")
	f.bool(&o.exact, "H", "Give sizes as a number of bytes.")
	o.tailFlags.flags(f, "Go on printing what is added to the file, until it is deleted.")
	o.target.jobFlags(f)
	f.verbose()
}

func (o *allocFS) run(c *call, args []string) error {
	if err := o.check(c); err != nil {
		return err
	}
	alloc, err := o.target.findAlloc(c, args[0], "")
	if err != nil {
		return err
	}
	path := cmp.Or(strings.Join(args[1:], ""), "/")
	info, _, err := c.client.AllocFS().Stat(&alloc.Allocation, path, c.query(alloc.Namespace))
	if err != nil {
		return failf("%w", err)
	}
	if (o.stat || info.IsDir) && (o.follow || o.tail) {
		c.warnf("The -f and -tail flags have no effect on a directory, or with -stat.")
	}
	switch {
	case o.stat:
		c.println(o.table([]*api.AllocFileInfo{info}))
		return nil
	case !info.IsDir:
		return o.printFile(c, alloc, path)
	}
	entries, _, err := c.client.AllocFS().List(&alloc.Allocation, path, c.query(alloc.Namespace))
	if err != nil {
		return failf("Error listing alloc dir: %w", err)
	}
	c.println(o.table(entries))
	return nil
}

func (o *allocFS) table(files []*api.AllocFileInfo) string {
	table := format.NewTable("Mode|Size|Modified Time|Content Type|Name")
	table.ShowIf(o.stat, "Content Type")
	for _, file := range files {
		name, size := file.Name, format.Bytes(uint64(file.Size))
		if file.IsDir {
			name += "/"
		}
		if o.exact {
			size = strconv.FormatInt(file.Size, 10)
		}
		table.Row(file.FileMode, size, format.Time(file.ModTime), file.ContentType, name)
	}
	return table.String()
}

func (o *allocFS) printFile(c *call, alloc *allocInfo, path string) error {
	defer c.catchInterrupt()()
	err := o.print(c.ctx, allocFile{
		call: c, alloc: alloc, name: path, route: "stream", params: map[string]string{"path": path},
		event: func(event string) { c.warnf("%s: %s", path, event) },
	}, c.Out)
	if c.ctx.Err() != nil && o.follow {
		return nil // Ctrl-C is the usual way to stop following
	}
	return err
}
