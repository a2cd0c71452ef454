package hostvolume

import (
	"context"
	"io/fs"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestDirectoryThatHangsHoldsNothingUp(t *testing.T) {
	defer func() { stat = os.Stat }()
	synctest.Test(t, func(t *testing.T) {
		stat = func(string) (fs.FileInfo, error) {
			<-t.Context().Done()
			return nil, nil
		}
		shown := make(chan struct{})
		stopped, stop := context.WithCancel(t.Context())
		go func() { <-shown; stop() }()
		must.ErrorIs(t, checkPath(stopped, "/nfs", func() { close(shown) }), context.Canceled)

		s, refusal := new(registry), make(chan error)
		go func() {
			_, err := s.offer(t.Context(), &model.DynamicVolume{Name: "nfs", HostPath: "/nfs"})
			refusal <- err
		}()
		time.Sleep(statTimeout / 2)
		must.True(t, s.mu.TryLock())
		s.mu.Unlock()
		must.ErrorContains(t, <-refusal, "/nfs did not answer")
	})
}
