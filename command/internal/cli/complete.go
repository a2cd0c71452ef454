package cli

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api/contexts"
	"github.com/posener/complete"
)

// completionTimeout keeps an agent that does not answer from freezing the shell.
const completionTimeout = 2 * time.Second

// A Completer proposes words for the shell. The call has a client unless the
// command is local.
type Completer func(c *Call, typed complete.Args) []string

func (fn Completer) predictor(in invocation) complete.Predictor {
	if fn == nil {
		return complete.PredictNothing
	}
	return complete.PredictFunc(func(typed complete.Args) []string {
		if !in.Local {
			// The line is unfinished, but the flags that do parse say which agent to ask.
			_, f := in.prepare()
			_ = f.set.Parse(typed.Completed)
			if in.call.connect() != nil {
				return nil
			}
		}
		return fn(in.call, typed)
	})
}

// CompleteIDs proposes the IDs of the given kinds of object.
func CompleteIDs(kinds ...contexts.Context) Completer {
	return func(c *Call, typed complete.Args) []string {
		ctx, cancel := context.WithTimeout(c.Ctx, completionTimeout)
		defer cancel()
		var ids []string
		for _, kind := range kinds {
			found, _, err := c.Client.Search().PrefixSearch(typed.Last, kind, c.Query("").WithContext(ctx))
			if err != nil {
				continue
			}
			for _, matches := range found.Matches {
				ids = append(ids, matches...)
			}
		}
		return ids
	}
}

// CompleteFiles proposes the files that match any of the patterns.
func CompleteFiles(patterns ...string) Completer {
	return func(_ *Call, typed complete.Args) []string {
		var files []string
		for _, pattern := range patterns {
			files = append(files, complete.PredictFiles(pattern).Predict(typed)...)
		}
		slices.Sort(files)
		return slices.Compact(files)
	}
}

// CompleteWords proposes fixed words.
func CompleteWords(words ...string) Completer {
	return func(*Call, complete.Args) []string { return words }
}

// CompleteJobFiles proposes the files that may hold a job.
func CompleteJobFiles() Completer { return CompleteFiles("*.nomad", "*.hcl", "*.json") }
