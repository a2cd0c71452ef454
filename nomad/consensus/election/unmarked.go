package election

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// borrowMarker is for a server that may have been down during the command. It asks the others
// once, and returns the ID of a marker that it would have got by catching up, or nothing.
func borrowMarker(config Config, legacy *Legacy) string {
	own := legacy.Log
	call, hangUp := config.Dial(slices.Concat(deriveSecrets(legacy.State.View()), legacy.GossipKeys))
	defer hangUp()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()

	var asking sync.WaitGroup
	found := make(chan string, len(own.Servers))
	for _, server := range own.Servers {
		if server.ID == own.ServerID {
			continue
		}
		asking.Go(func() {
			answer, err := call(ctx, server.Address, &Status{Log: own, Address: config.Address})
			if err != nil {
				return
			}
			theirs := answer.Log
			if answer.Seed != nil {
				theirs = answer.Seed.Log
			}
			// From a log that is behind, it would be a marker that has since been withdrawn.
			if theirs.End.compare(own.End) > 0 && theirs.MarkerID != "" {
				found <- theirs.MarkerID
				cancel()
			}
		})
	}
	if asking.Wait(); len(found) > 0 {
		return <-found
	}
	return ""
}

func errUnmarked(serverDir string, own *Log) error {
	err := fmt.Errorf("%s holds upstream Nomad's state, which no takeover has marked, and is untouched (see docs/guides/migrating.md); %s", serverDir, Repeat)
	if len(own.Servers) > 1 {
		err = fmt.Errorf("%w. If this server only missed the command, start it again once Drover runs on another", err)
	}
	return err
}
