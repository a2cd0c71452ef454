package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client"
)

// logHeartbeat is how often a log stream shows that it is alive.
const logHeartbeat = time.Second

func restartAlloc(r *request, in *api.AllocationRestartRequest) (any, error) {
	wanted := client.RestartRequest{Task: in.TaskName, AllTasks: in.AllTasks, NoShutdownDelay: r.flag("no_shutdown_delay")}
	return written{}, r.Client.Restart(r.ctx(), r.id(), wanted)
}

func signalAlloc(r *request, in *api.AllocSignalRequest) (any, error) {
	return written{}, r.Client.Signal(r.ctx(), r.id(), in.Task, in.Signal)
}

func exportDisk(r *request) (any, error) {
	return nil, blameCaller(r.Client.ExportDisk(r.id(), tarStream{r}))
}

// tarStream begins the response with its first byte, so that an early error has a status.
type tarStream struct{ r *request }

func (s tarStream) Write(p []byte) (int, error) {
	s.r.startStream("application/x-tar")
	return s.r.w.Write(p)
}

func collectAlloc(r *request) (any, error) { return nil, r.Client.Collect(r.id()) }

func collectClient(r *request) (any, error) {
	r.Client.CollectAll()
	return nil, nil
}

func getNodeMeta(r *request) (any, error) { return r.Client.Meta(), nil }

func applyNodeMeta(r *request, in *api.NodeMetaApplyRequest) (any, error) {
	if len(in.Meta) == 0 {
		return nil, badRequest("missing required Meta object")
	}
	meta, err := r.Client.ApplyMeta(r.ctx(), in.Meta)
	return meta, blameCaller(err)
}

func streamLogs(r *request) (any, error) {
	wanted := client.LogRequest{
		AllocID: r.id(),
		Task:    r.param("task"),
		Type:    r.param("type"),
		Origin:  r.param("origin"),
		Offset:  int64(r.number("offset")),
		Follow:  r.flag("follow"),
	}
	stream := r.startFrames(r.flag("plain"))
	defer stream.stop()
	return nil, blameCaller(r.Client.Logs(r.ctx(), wanted, stream.send))
}

// frames writes stream frames as JSON, or only their data if plain. The
// response begins with the first frame, so that an early error has a status.
type frames struct {
	r     *request
	plain bool

	mu        sync.Mutex
	heartbeat *time.Timer
	stopped   bool
}

func (r *request) startFrames(plain bool) *frames {
	f := &frames{r: r, plain: plain}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A broken connection also cancels the request, which ends the stream.
	f.heartbeat = time.AfterFunc(logHeartbeat, func() { _ = f.send(&api.StreamFrame{}) })
	return f
}

func (f *frames) send(frame *api.StreamFrame) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped {
		return nil
	}
	defer f.heartbeat.Reset(logHeartbeat)
	if f.plain {
		f.r.startStream("text/plain; charset=utf-8")
		_, err = f.r.w.Write(frame.Data)
	} else {
		f.r.startStream("application/json")
		err = json.NewEncoder(f.r.w).Encode(frame)
	}
	return cmp.Or(err, http.NewResponseController(f.r.w).Flush())
}

func (f *frames) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	f.heartbeat.Stop()
}
