// Package hclfmt has the "fmt" command, which formats HCL files.
package hclfmt

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		formatFilesCommand,
	}
}
