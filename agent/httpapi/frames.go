package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
)

// frameHeartbeat is how often an idle stream shows that it is alive.
const frameHeartbeat = time.Second

// Frames writes stream frames as JSON, or only their data if plain. The
// response begins with the first frame, so that an early error has a status.
type Frames struct {
	r     *Request
	plain bool

	mu        sync.Mutex
	heartbeat *time.Timer
	stopped   bool
}

// StartFrames begins a stream of frames. Stop must follow.
func StartFrames(r *Request, plain bool) *Frames {
	f := &Frames{r: r, plain: plain}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A broken connection also cancels the request, which ends the stream.
	f.heartbeat = time.AfterFunc(frameHeartbeat, func() { _ = f.Send(&api.StreamFrame{}) })
	return f
}

// Send writes and flushes one frame. After Stop it does nothing.
func (f *Frames) Send(frame *api.StreamFrame) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped {
		return nil
	}
	defer f.heartbeat.Reset(frameHeartbeat)
	if f.plain {
		f.r.StartStream("text/plain; charset=utf-8")
		_, err = f.r.Writer.Write(frame.Data)
	} else {
		f.r.StartStream("application/json")
		err = json.NewEncoder(f.r.Writer).Encode(frame)
	}
	return cmp.Or(err, http.NewResponseController(f.r.Writer).Flush())
}

// Stop ends the heartbeats.
func (f *Frames) Stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	f.heartbeat.Stop()
}
