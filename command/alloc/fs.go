package alloc

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
)

var allocFSCommand = &cli.Command{
	Name:     "alloc fs",
	Aliases:  []string{"fs"},
	Args:     "<allocation> [<path>]",
	Synopsis: "List a directory of an allocation, or print a file",
	Help:     "The path starts at the allocation's directory, which holds alloc/ and one directory for each task.",
	Complete: completeAllocOrJob,
	New:      func() cli.Runner { return new(allocFS) },
}

type allocFS struct {
	tailFlags
	target      allocTarget
	stat, exact bool
}

func (o *allocFS) Flags(f *cli.FlagSet) {
	f.Bool(&o.stat, "stat", "Describe the file or directory itself.")
	f.Bool(&o.exact, "H", "Give sizes as a number of bytes.")
	o.tailFlags.Flags(f, "Go on printing what is added to the file, until it is deleted.")
	o.target.jobFlags(f)
	f.Verbose()
}

func (o *allocFS) Run(c *cli.Call, args []string) error {
	if err := o.check(c); err != nil {
		return err
	}
	alloc, err := o.target.findAlloc(c, args[0], "")
	if err != nil {
		return err
	}
	path := cmp.Or(strings.Join(args[1:], ""), "/")
	info, _, err := c.Client.AllocFS().Stat(&alloc.Allocation, path, c.Query(alloc.Namespace))
	if err != nil {
		return cli.Failf("%w", err)
	}
	if (o.stat || info.IsDir) && (o.follow || o.tail) {
		c.Warnf("The -f and -tail flags have no effect on a directory, or with -stat.")
	}
	switch {
	case o.stat:
		c.Println(o.table([]*api.AllocFileInfo{info}))
		return nil
	case !info.IsDir:
		return o.printFile(c, alloc, path)
	}
	entries, _, err := c.Client.AllocFS().List(&alloc.Allocation, path, c.Query(alloc.Namespace))
	if err != nil {
		return cli.Failf("Error listing alloc dir: %w", err)
	}
	c.Println(o.table(entries))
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

func (o *allocFS) printFile(c *cli.Call, alloc *lookup.AllocInfo, path string) error {
	defer c.CatchInterrupt()()
	err := o.print(c.Ctx, allocFile{
		Call: c, alloc: alloc, name: path, route: "stream", params: map[string]string{"path": path},
		event: func(event string) { c.Warnf("%s: %s", path, event) },
	}, c.Out)
	if c.Ctx.Err() != nil && o.follow {
		return nil // Ctrl-C is the usual way to stop following
	}
	return err
}
