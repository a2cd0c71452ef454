package variable

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

var varLockCommand = &cli.Command{
	Name:     "var lock",
	Args:     "<path|@file> [@file] <command>...",
	Synopsis: "Run a command while holding a variable's lock",
	Help: `This waits for the lock, runs the command, renews the lock while that runs, and then
		releases it. The variable is created if need be. A variable file replaces its items;
		without one they stay.

		If the lock cannot be renewed within its TTL, the command gets SIGTERM, and SIGKILL when
		half of the lock's delay has passed, so it has ended before anyone else gets the lock.
		Put -- before a command that has one of the flags below among its arguments.`,
	Complete: cli.CompleteIDs(contexts.Variables),
	New:      func() cli.Runner { return new(varLock) },
}

type varLock struct {
	ttl, delay, backoff time.Duration
	maxRetry            int
	earlyReturn, shell  bool
}

func (o *varLock) Flags(f *cli.FlagSet) {
	o.maxRetry, o.shell = 5, true
	f.Duration(&o.ttl, "ttl=<duration>", "How long the lock lasts without a renewal, from 10s to 24h. Default: 15s.")
	f.Duration(&o.delay, "delay=<duration>", "How much longer a lock that was not renewed stays out of reach. Default: 15s.")
	f.Duration(&o.backoff, "backoff=<duration>", "How long to wait before asking again for a lock that is taken. Default: 1.1 times the TTL.")
	f.Int(&o.maxRetry, "max-retry=<count>", "How often to repeat a request that fails in the servers or on the way. Default: 5.")
	f.Bool(&o.earlyReturn, "early-return", "If the lock is taken, exit with 0 and run nothing.")
	f.Bool(&o.shell, "shell", "Run the command with $SHELL, or /bin/sh. Default: true.")
	f.Bool(new(bool), "verbose", "Say on standard error what is being done.")
}

func (o *varLock) Run(c *cli.Call, args []string) error {
	v, words, err := (&variableInput{Call: c}).variable(args)
	if err != nil {
		return err
	}
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return cli.Usagef("There is no command to run")
	}
	lock, err := o.newLock(c, v)
	if err != nil {
		return err
	}
	defer c.CatchInterrupt()()

	for waiting := false; ; waiting = true {
		if err = lock.acquire(c.Ctx); !isConflict(err) {
			break
		}
		if o.earlyReturn {
			c.Verbosef("The lock of %q is taken", v.Path)
			return nil
		}
		if !waiting {
			c.WriteLine(c.Err, fmt.Sprintf("Waiting for the lock of %q", v.Path))
		}
		if !retry.Sleep(c.Ctx, cmp.Or(o.backoff, lock.ttl+lock.ttl/10)) {
			err = c.Ctx.Err()
			break
		}
	}
	if err != nil {
		return cli.Failf("Lock error: cannot acquire it: %w", err)
	}
	c.Verbosef("Variable locked, ready to execute: %s", strings.Join(words, " "))
	if err := o.runHolding(c, lock, words); err != nil {
		return cli.Failf("Lock error: %w", err)
	}
	return nil
}

func (o *varLock) newLock(c *cli.Call, v *api.Variable) (*heldLock, error) {
	inFile := cmp.Or(v.Lock, new(api.VariableLock))
	ttl, ttlErr := time.ParseDuration(cmp.Or(inFile.TTL, "0"))
	delay, delayErr := time.ParseDuration(cmp.Or(inFile.LockDelay, "0"))
	if err := errors.Join(ttlErr, delayErr); err != nil {
		return nil, cli.Failf("Invalid lock in the variable file: %w", err)
	}
	lock := &heldLock{
		Call: c, variable: v, retries: o.maxRetry,
		ttl: cmp.Or(o.ttl, ttl, api.DefaultLockTTL), delay: cmp.Or(o.delay, delay, api.DefaultLockDelay),
	}
	if lock.ttl < model.MinLockTTL || lock.ttl > model.MaxLockTTL {
		return nil, cli.Usagef("The TTL must be between 10 seconds and 24 hours")
	}
	// Choosing the ID here makes it safe to repeat an acquisition whose answer was lost.
	v.Lock = &api.VariableLock{ID: model.DeriveID(rand.Text()), TTL: lock.ttl.String(), LockDelay: lock.delay.String()}
	return lock, nil
}

// runHolding keeps the lock until the command has ended, also after an interrupt.
func (o *varLock) runHolding(c *cli.Call, lock *heldLock, words []string) error {
	if o.shell {
		words = shellCommand(strings.Join(words, " "))
	}
	child := exec.Command(words[0], words[1:]...)
	child.Stdin, child.Stdout, child.Stderr = c.In, c.Out, c.Err
	// A process group lets signals reach the shell's children, but it cannot read from the terminal.
	grouped := !cli.IsTerminal(c.In)
	signal := prepareSignals(child, grouped)
	guard, err := startWatchdog(lock.delay / 2)
	if err != nil {
		c.Warnf("If this process is killed, the command will run on without the lock: %v", err)
	}
	err = child.Start()
	defer guard.watch(child)()
	if err != nil {
		return errors.Join(err, lock.release())
	}
	c.Verbosef("The command has started")
	holding, stopHolding := context.WithCancel(context.WithoutCancel(c.Ctx))
	defer stopHolding()
	ended, lost := make(chan error, 1), make(chan error, 1)
	go func() { ended <- child.Wait() }()
	go func() { lost <- lock.keepRenewed(holding) }()

	for interrupted := c.Ctx.Done(); ; interrupted = nil {
		select {
		case <-interrupted:
			signal(syscall.SIGTERM)
		case err := <-ended:
			stopHolding()
			<-lost
			if err != nil {
				err = fmt.Errorf("the command failed: %w", err)
			}
			return errors.Join(err, lock.release())
		case err := <-lost:
			signal(syscall.SIGTERM)
			overdue := time.AfterFunc(lock.delay/2, func() { signal(syscall.SIGKILL) })
			<-ended
			if overdue.Stop() && grouped {
				signal(syscall.SIGKILL)
			}
			return fmt.Errorf("the lock was lost, so the command was stopped: %w", err)
		}
	}
}
