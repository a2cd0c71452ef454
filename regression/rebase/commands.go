package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// hiddenCommands work, but no help leads to them. Each is tried by name.
var hiddenCommands = strings.Fields(`
	alloc-status check client-config debug eval-status fs init inspect logs node-drain node-status plan
	server-force-leave server-join server-members validate windows`)

var (
	commandHeading = regexp.MustCompile(`(?i)^[a-z ]*commands:$`)
	commandLine    = regexp.MustCompile(`^ {4}([a-z][a-z0-9-]*)(?: {2}|$)`)
	aliasLine      = regexp.MustCompile(`^Alias: nomad ([a-z][a-z0-9-]*)(?: [^a-z]|$)`)
	flagLine       = regexp.MustCompile(`^\s*(-[a-zA-Z][\w-]*(?:, -[a-zA-Z][\w-]*)*)`)
)

// unsupportedMark starts the text of a flag that Drover does not honour.
const unsupportedMark = "Not supported:"

// helpNames is all that is kept of a help text.
type helpNames struct{ members, aliases, flags, unsupported []string }

func readHelp(text string) (names helpNames) {
	lines := strings.Split(text, "\n")
	heading, entryMayStart, onlyGeneral := "", true, true
	for i, line := range lines {
		line = strings.TrimRight(line, " \t\r")
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if line != "" && indent == 0 {
			heading = line
		}
		if found := commandLine.FindStringSubmatch(line); found != nil && commandHeading.MatchString(heading) {
			names.members = append(names.members, found[1])
		}
		if found := aliasLine.FindStringSubmatch(line); found != nil {
			names.aliases = append(names.aliases, found[1])
		}

		// A line of prose can start with a flag too, but it goes on from a line that is as far in.
		found := flagLine.FindStringSubmatch(line)
		isEntry := found != nil && (entryMayStart || indent <= 2 && strings.HasPrefix(lines[i-1], "   "))
		if isEntry {
			flags := strings.Split(found[1], ", ")
			names.flags = append(names.flags, flags...)
			onlyGeneral = onlyGeneral && heading == "General Options:"
			if i+1 < len(lines) && strings.HasPrefix(strings.TrimSpace(lines[i+1]), unsupportedMark) {
				names.unsupported = append(names.unsupported, flags...)
			}
		}
		entryMayStart = line == "" || indent == 0 && strings.HasSuffix(line, ":")
	}
	if len(names.members) > 0 && onlyGeneral {
		names.flags = nil // they are for the group's members
	}
	names.flags = sortedSet(names.flags)
	return names
}

// walk follows a binary's help from group to member.
type walk struct {
	binary binary
	turns  chan struct{}
	group  sync.WaitGroup

	mu     sync.Mutex
	asked  map[string]bool
	found  surface
	errors []error
}

// learnCommands returns a surface with only commands and flags.
func learnCommands(ctx context.Context, b binary) (surface, error) {
	top, err := b.ask(ctx, "", "-help")
	if err != nil {
		return surface{}, err
	}
	listed := readHelp(top).members
	if len(listed) == 0 {
		return surface{}, errors.New("its help lists no commands in a form that regression/rebase knows")
	}
	w := &walk{
		binary: b, turns: make(chan struct{}, runtime.NumCPU()), asked: map[string]bool{},
		found: surface{commands: flagsByCommand{}, unsupported: flagsByCommand{}},
	}
	w.mu.Lock()
	for _, name := range listed {
		w.visit(ctx, name, true)
	}
	for _, name := range hiddenCommands {
		w.visit(ctx, name, false)
	}
	w.mu.Unlock()
	w.group.Wait()
	if len(w.errors) > 0 {
		return surface{}, w.errors[0]
	}
	return w.found, nil
}

// maxWords ends a walk in which a group answers for its members, and so lists them again.
const maxWords = 6

// visit needs the lock. A command that is listed must answer; any other may turn out not to exist.
func (w *walk) visit(ctx context.Context, name string, listed bool) {
	if w.asked[name] || len(w.errors) > 0 {
		return
	}
	w.asked[name] = true
	words := strings.Fields(name)
	if len(words) > maxWords {
		w.errors = append(w.errors, fmt.Errorf("its help leads to %q, which has more than %d words", name, maxWords))
		return
	}
	w.group.Go(func() {
		w.turns <- struct{}{}
		text, err := w.binary.ask(ctx, "", append(slices.Clip(words), "-help")...)
		<-w.turns

		w.mu.Lock()
		defer w.mu.Unlock()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && !listed {
			return
		}
		if err != nil {
			w.errors = append(w.errors, err)
			return
		}
		names := readHelp(text)
		w.found.commands[name], w.found.unsupported[name] = names.flags, names.unsupported
		for _, member := range names.members {
			w.visit(ctx, name+" "+member, true)
		}
		for _, alias := range names.aliases {
			w.visit(ctx, alias, false)
		}
	})
}
