package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/mattn/go-isatty"

	"github.com/drover/drover/command/internal/format"
)

// A Style is a terminal color or weight, given as its ANSI SGR parameter.
type Style string

const (
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint styles text that is meant for standard output.
func (c *Call) Paint(s Style, text string) string { return c.paintFor(c.Out, s, text) }

func (c *Call) paintFor(w io.Writer, s Style, text string) string {
	if !c.General.wantsColor(IsTerminal(w)) {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// WriteLine writes a line to w, without interleaving it with other lines.
func (c *Call) WriteLine(w io.Writer, text string) {
	c.printing.Lock()
	defer c.printing.Unlock()
	fmt.Fprintln(w, text)
}

// Println writes a line to standard output.
func (c *Call) Println(text string) { c.WriteLine(c.Out, text) }

// Printf writes a line to standard output. Like Warnf and Errorf, it adds the newline.
func (c *Call) Printf(format string, args ...any) { c.Println(fmt.Sprintf(format, args...)) }

// Section writes an empty line, a heading and its body.
func (c *Call) Section(heading, body string) {
	c.Println("\n" + c.Paint(Bold, heading) + "\n" + body)
}

// Warnf writes a line to standard error, in yellow.
func (c *Call) Warnf(format string, args ...any) {
	c.WriteLine(c.Err, c.paintFor(c.Err, Yellow, fmt.Sprintf(format, args...)))
}

// Errorf writes a line to standard error, in red.
func (c *Call) Errorf(format string, args ...any) {
	c.WriteLine(c.Err, c.paintFor(c.Err, Red, fmt.Sprintf(format, args...)))
}

// PrintError writes an error to standard error, unless it is only an exit code.
func (c *Call) PrintError(err error) {
	if message := err.Error(); message != "" {
		c.Errorf("%s", message)
	}
}

// Stagef prints a timestamped "==>" line, for the start or end of a stage of a wait.
func (c *Call) Stagef(message string, args ...any) {
	c.Println(c.Paint(Bold, "==> "+format.Now()+": "+fmt.Sprintf(message, args...)))
}

// Progressf prints a timestamped, indented line, for an event within a stage.
func (c *Call) Progressf(message string, args ...any) {
	c.Println("    " + format.Now() + ": " + fmt.Sprintf(message, args...))
}

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// Verbosef writes a line to standard error if -verbose is on.
func (c *Call) Verbosef(format string, args ...any) {
	if c.Verbose() {
		c.WriteLine(c.Err, fmt.Sprintf(format, args...))
	}
}
