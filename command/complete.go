package command

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api/contexts"
	"github.com/posener/complete"
)

// completionTimeout keeps an agent that does not answer from freezing the shell.
const completionTimeout = 2 * time.Second

// A completer proposes words for the shell. The call has a client unless the
// command is local.
type completer func(c *call, typed complete.Args) []string

func (fn completer) predictor(in invocation) complete.Predictor {
	if fn == nil {
		return complete.PredictNothing
	}
	return complete.PredictFunc(func(typed complete.Args) []string {
		if !in.local {
			// The line is unfinished; what parses tells which cluster is meant.
			_, f := in.prepare()
			_ = f.set.Parse(typed.Completed)
			if in.call.connect() != nil {
				return nil
			}
		}
		return fn(in.call, typed)
	})
}

// completeIDs proposes the IDs of the given kinds of object.
func completeIDs(kinds ...contexts.Context) completer {
	return func(c *call, typed complete.Args) []string {
		ctx, cancel := context.WithTimeout(c.ctx, completionTimeout)
		defer cancel()
		var ids []string
		for _, kind := range kinds {
			found, _, err := c.client.Search().PrefixSearch(typed.Last, kind, c.query("").WithContext(ctx))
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

// completeFiles proposes the files that match any of the patterns.
func completeFiles(patterns ...string) completer {
	return func(_ *call, typed complete.Args) []string {
		var files []string
		for _, pattern := range patterns {
			files = append(files, complete.PredictFiles(pattern).Predict(typed)...)
		}
		slices.Sort(files)
		return slices.Compact(files)
	}
}

// completeWords proposes fixed words.
func completeWords(words ...string) completer {
	return func(*call, complete.Args) []string { return words }
}
