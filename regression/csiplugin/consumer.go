package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/drover/drover/regression/csiplugin/shared"
)

const consumeCommand = "consume"

// consume writes to a volume as it starts, as it is signalled, and once more after lingering.
func consume(alloc, dir, linger string) error {
	pause, err := time.ParseDuration(linger)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	write := func(word string) {
		file, err := os.OpenFile(filepath.Join(dir, shared.ConsumerFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err == nil {
			_, err = fmt.Fprintf(file, "%s %s\n", word, alloc)
			err = errors.Join(err, file.Close())
		}
		fmt.Printf("%s: %v\n", word, err)
	}
	write(shared.Started)
	<-signals
	write(shared.Signalled)
	time.Sleep(pause)
	write(shared.LastWrite)
	return nil
}

// consumers lists the allocations whose consumers of this storage are alive.
func (p *plugin) consumers() (allocs []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		line, _ := os.ReadFile(file) // empty for a process that has ended
		if args := strings.Split(string(line), "\x00"); len(args) > 3 && args[1] == consumeCommand && args[2] == p.Storage {
			allocs = append(allocs, args[3])
		}
	}
	return allocs
}
