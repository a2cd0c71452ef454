package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/model"
)

var _ = register[varLock](&command{
	name:     "var lock",
	args:     "<path|@file> [@file] <command>...",
	synopsis: "Run a command while holding a variable's lock",
	help: `This waits for the lock, runs the command, renews the lock while that runs, and then
		releases it. The variable is created if need be. A variable file replaces its items;
		without one they stay.

		If the lock cannot be renewed within its TTL, the command gets SIGTERM, and SIGKILL when
		half of the lock's delay has passed, so it has ended before anyone else gets the lock.
		Put -- before a command that has one of the flags below among its arguments.`,
	complete: completeIDs(contexts.Variables),
})

type varLock struct {
	ttl, delay, backoff time.Duration
	maxRetry            int
	earlyReturn, shell  bool
}

func (o *varLock) flags(f *flagSet) {
	o.maxRetry, o.shell = 5, true
	f.duration(&o.ttl, "ttl=<duration>", "How long the lock lasts without a renewal, from 10s to 24h. Default: 15s.")
	f.duration(&o.delay, "delay=<duration>", "How much longer a lock that was not renewed stays out of reach. Default: 15s.")
	f.duration(&o.backoff, "backoff=<duration>", "How long to wait before asking again for a lock that is taken. Default: 1.1 times the TTL.")
	f.int(&o.maxRetry, "max-retry=<count>", "How often to repeat a request that fails in the servers or on the way. Default: 5.")
	f.bool(&o.earlyReturn, "early-return", "If the lock is taken, exit with 0 and run nothing.")
	f.bool(&o.shell, "shell", "Run the command with $SHELL, or /bin/sh. Default: true.")
	f.bool(new(bool), "verbose", "Say on standard error what is being done.")
}

func (o *varLock) run(c *call, args []string) error {
	v, words, err := (&variableInput{call: c}).variable(args)
	if err != nil {
		return err
	}
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return usagef("There is no command to run")
	}
	lock, err := o.newLock(c, v)
	if err != nil {
		return err
	}
	defer c.catchInterrupt()()

	for waiting := false; ; waiting = true {
		if err = lock.acquire(c.ctx); !isConflict(err) {
			break
		}
		if o.earlyReturn {
			c.explain("The lock of %q is taken", v.Path)
			return nil
		}
		if !waiting {
			c.writeLine(c.Err, fmt.Sprintf("Waiting for the lock of %q", v.Path))
		}
		if err = sleepWithin(c.ctx, cmp.Or(o.backoff, lock.ttl+lock.ttl/10)); err != nil {
			break
		}
	}
	if err != nil {
		return failf("Lock error: cannot acquire it: %w", err)
	}
	c.explain("Variable locked, ready to execute: %s", strings.Join(words, " "))
	if err := o.runHolding(c, lock, words); err != nil {
		return failf("Lock error: %w", err)
	}
	return nil
}

func (o *varLock) newLock(c *call, v *api.Variable) (*heldLock, error) {
	inFile := cmp.Or(v.Lock, new(api.VariableLock))
	ttl, ttlErr := time.ParseDuration(cmp.Or(inFile.TTL, "0"))
	delay, delayErr := time.ParseDuration(cmp.Or(inFile.LockDelay, "0"))
	if err := errors.Join(ttlErr, delayErr); err != nil {
		return nil, failf("Invalid lock in the variable file: %w", err)
	}
	lock := &heldLock{
		call: c, variable: v, retries: o.maxRetry,
		ttl: cmp.Or(o.ttl, ttl, api.DefaultLockTTL), delay: cmp.Or(o.delay, delay, api.DefaultLockDelay),
	}
	if lock.ttl < model.MinLockTTL || lock.ttl > model.MaxLockTTL {
		return nil, usagef("The TTL must be between 10 seconds and 24 hours")
	}
	// With an ID of its own choosing, an acquisition whose answer was lost can be repeated.
	v.Lock = &api.VariableLock{ID: model.DeriveID(rand.Text()), TTL: lock.ttl.String(), LockDelay: lock.delay.String()}
	return lock, nil
}

// runHolding keeps the lock until the command has ended, also after an interrupt.
func (o *varLock) runHolding(c *call, lock *heldLock, words []string) error {
	if o.shell {
		words = shellCommand(strings.Join(words, " "))
	}
	child := exec.Command(words[0], words[1:]...)
	child.Stdin, child.Stdout, child.Stderr = c.In, c.Out, c.Err
	// A group lets a signal reach what the shell starts, but cannot read the terminal.
	grouped := !isTerminal(c.In)
	signal := signaller(child, grouped)
	if err := child.Start(); err != nil {
		return errors.Join(err, lock.release())
	}
	holding, stopHolding := context.WithCancel(context.WithoutCancel(c.ctx))
	defer stopHolding()
	ended, lost := make(chan error, 1), make(chan error, 1)
	go func() { ended <- child.Wait() }()
	go func() { lost <- lock.keep(holding) }()

	for interrupted := c.ctx.Done(); ; interrupted = nil {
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

// heldLock is the lock of one variable.
type heldLock struct {
	*call
	variable   *api.Variable
	ttl, delay time.Duration
	retries    int
	// since is when the last request that gave it a whole TTL was sent.
	since time.Time
}

// ask repeats a request that fails for no fault of its own, with pauses that
// spread the retries over half a TTL.
func (l *heldLock) ask(ctx context.Context, request func(*api.WriteOptions) error) error {
	for attempt := 0; ; attempt++ {
		sent := time.Now()
		limited, cancel := context.WithTimeout(ctx, min(l.ttl/4, time.Minute))
		err := request(l.write(l.variable.Namespace).WithContext(limited))
		cancel()
		if err == nil {
			l.since = sent
			return nil
		}
		status := statusCode(err)
		final := status != 0 && status < http.StatusInternalServerError && status != http.StatusTooManyRequests
		if final || attempt >= l.retries || sleepWithin(ctx, min(l.ttl/2/time.Duration(l.retries), time.Minute)) != nil {
			return err
		}
	}
}

func (l *heldLock) acquire(ctx context.Context) error {
	return l.ask(ctx, func(options *api.WriteOptions) error {
		_, _, err := l.client.Variables().AcquireLock(l.variable, options)
		return err
	})
}

func (l *heldLock) withoutItems() *api.Variable {
	return &api.Variable{Path: l.variable.Path, Lock: l.variable.Lock}
}

// keep returns when ctx ends, and at the latest when the TTL does.
func (l *heldLock) keep(ctx context.Context) (err error) {
	for err == nil {
		lease, cancel := context.WithDeadline(ctx, l.since.Add(l.ttl))
		if err = sleepWithin(lease, time.Until(l.since.Add(l.ttl/3))); err == nil {
			err = l.ask(lease, func(options *api.WriteOptions) error {
				_, _, err := l.client.Variables().RenewLock(l.withoutItems(), options)
				return err
			})
		}
		cancel()
	}
	return err
}

func (l *heldLock) release() error {
	err := l.ask(context.WithoutCancel(l.ctx), func(options *api.WriteOptions) error {
		_, _, err := l.client.Variables().ReleaseLock(l.withoutItems(), options)
		return err
	})
	// A conflict says that the lock is no longer this one's, which was the aim.
	if err != nil && !isConflict(err) {
		return fmt.Errorf("cannot release it: %w", err)
	}
	return nil
}

func sleepWithin(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
