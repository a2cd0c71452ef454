package tasks

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/client"
)

func (d Deps) restartAlloc(r *httpapi.Request, in *api.AllocationRestartRequest) (any, error) {
	wanted := client.RestartRequest{Task: in.TaskName, AllTasks: in.AllTasks, NoShutdownDelay: r.Flag("no_shutdown_delay")}
	return httpapi.Written{}, d.Client.Restart(r.Context(), r.ID(), wanted)
}

func (d Deps) signalAlloc(r *httpapi.Request, in *api.AllocSignalRequest) (any, error) {
	return httpapi.Written{}, d.Client.Signal(r.Context(), r.ID(), in.Task, in.Signal)
}

func (d Deps) exportDisk(r *httpapi.Request) (any, error) {
	return nil, httpapi.AsClientError(d.Client.ExportDisk(r.ID(), tarStream{r}))
}

// tarStream begins the response with its first byte, so that an early error has a status.
type tarStream struct{ r *httpapi.Request }

func (s tarStream) Write(p []byte) (int, error) {
	s.r.StartStream("application/x-tar")
	return s.r.Writer.Write(p)
}

func (d Deps) collectAlloc(r *httpapi.Request) (any, error) { return nil, d.Client.Collect(r.ID()) }

func (d Deps) streamLogs(r *httpapi.Request) (any, error) {
	wanted := client.LogRequest{
		AllocID: r.ID(),
		Task:    r.Param("task"),
		Type:    r.Param("type"),
		Origin:  r.Param("origin"),
		Offset:  int64(r.Number("offset")),
		Follow:  r.Flag("follow"),
	}
	stream := httpapi.StartFrames(r, r.Flag("plain"))
	defer stream.Stop()
	return nil, httpapi.AsClientError(d.Client.Logs(r.Context(), wanted, stream.Send))
}
