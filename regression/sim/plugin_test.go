package sim

import (
	"context"
	"net"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
)

// plugin is a CSI plugin, which speaks gRPC for as long as its process runs.
type plugin struct {
	spec.UnimplementedIdentityServer
	spec.UnimplementedControllerServer
	spec.UnimplementedNodeServer

	process  *process
	w        *world
	m        *machine
	server   *grpc.Server
	listener *bufconn.Listener
	socket   string
	// mounts says that it is more than a controller, and answered that it has told the agent what it is.
	mounts, answered bool
}

func startPlugin(process *process) *plugin {
	p := &plugin{process: process, w: process.machine.w, m: process.machine, listener: bufconn.Listen(16 << 10)}
	p.socket = p.onHost(strings.TrimPrefix(process.Env["CSI_ENDPOINT"], "unix://"))
	p.mounts = len(process.Mounts) > 1
	p.server = grpc.NewServer(grpc.UnaryInterceptor(p.intercept))
	spec.RegisterIdentityServer(p.server, p)
	spec.RegisterControllerServer(p.server, p)
	spec.RegisterNodeServer(p.server, p)
	go p.server.Serve(p.listener) //nolint:errcheck // It ends with the process.
	return p
}

// onHost follows a path of the plugin's through its task's mounts.
func (p *plugin) onHost(inside string) string {
	for _, mount := range p.process.Mounts {
		if below, found := strings.CutPrefix(inside, mount.TaskPath+"/"); found {
			return filepath.Join(mount.HostPath, below)
		}
	}
	return ""
}

func (m *machine) dialPlugin(ctx context.Context, socket string) (net.Conn, error) {
	var found *plugin
	m.w.locked(func() {
		for _, p := range m.running() {
			if p.plugin != nil && p.plugin.socket == socket {
				found = p.plugin
			}
		}
	})
	if found == nil {
		return nil, syscall.ECONNREFUSED
	}
	return found.listener.DialContext(ctx)
}

// intercept adds latencies and faults, and runs each method under the world's lock.
func (p *plugin) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (answer any, err error) {
	w, method, latency := p.w, path.Base(info.FullMethod), 0*ms
	about, onVolume := request.(aboutVolume)
	if onVolume {
		done, err := p.beginCall(method, about.GetVolumeId())
		if err != nil {
			return nil, err
		}
		defer w.locked(done)
		latency = pick(w.noise, 0, 20*ms, 300*ms, 2*sec)
	}
	if err := w.stall(ctx, &p.m.pluginsHung, latency); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	w.locked(func() {
		fails := onVolume && p.m.pluginsFail
		if !p.process.runs() {
			err = status.Error(codes.Unavailable, "the plugin has ended")
			return
		}
		// A call that fails may have worked.
		if !fails || w.noise.oneIn(2) {
			answer, err = handle(ctx, request)
			if onVolume {
				p.trace(method, about, err, fails)
			}
		}
		if fails {
			answer, err = nil, status.Error(codes.Internal, "simulated failure")
		}
	})
	return answer, err
}

type aboutVolume interface{ GetVolumeId() string }

func (p *plugin) trace(method string, request aboutVolume, err error, fails bool) {
	subject, outcome := request.GetVolumeId(), status.Code(err).String()
	if node, named := request.(interface{ GetNodeId() string }); named {
		subject += " for " + node.GetNodeId()
	}
	if fails {
		outcome += ", but it answers with an error"
	}
	p.w.note("volume", "%s %s on %s: %s", method, subject, p.m.name, outcome)
}

// beginCall refuses a second call to the storage about a volume, as the specification allows.
func (p *plugin) beginCall(method, id string) (done func(), err error) {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	switch v := p.w.volumes[id]; {
	case v == nil:
		return nil, status.Error(codes.NotFound, "no such volume")
	case strings.HasPrefix(method, "Node"):
		return func() {}, nil
	case v.busy:
		return nil, status.Error(codes.Aborted, "an operation is pending")
	default:
		v.busy = true
		return func() { v.busy = false }, nil
	}
}

func (p *plugin) Probe(context.Context, *spec.ProbeRequest) (*spec.ProbeResponse, error) {
	return &spec.ProbeResponse{}, nil
}

func (p *plugin) GetPluginInfo(context.Context, *spec.GetPluginInfoRequest) (*spec.GetPluginInfoResponse, error) {
	return &spec.GetPluginInfoResponse{Name: "sim", VendorVersion: "1"}, nil
}

func (p *plugin) GetPluginCapabilities(context.Context, *spec.GetPluginCapabilitiesRequest) (*spec.GetPluginCapabilitiesResponse, error) {
	service := &spec.PluginCapability_Service{Type: spec.PluginCapability_Service_CONTROLLER_SERVICE}
	return &spec.GetPluginCapabilitiesResponse{Capabilities: []*spec.PluginCapability{{Type: &spec.PluginCapability_Service_{Service: service}}}}, nil
}

func (p *plugin) ControllerGetCapabilities(context.Context, *spec.ControllerGetCapabilitiesRequest) (*spec.ControllerGetCapabilitiesResponse, error) {
	answer := new(spec.ControllerGetCapabilitiesResponse)
	for _, kind := range []spec.ControllerServiceCapability_RPC_Type{
		spec.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME, spec.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME,
	} {
		rpc := &spec.ControllerServiceCapability_Rpc{Rpc: &spec.ControllerServiceCapability_RPC{Type: kind}}
		answer.Capabilities = append(answer.Capabilities, &spec.ControllerServiceCapability{Type: rpc})
	}
	return answer, nil
}

func (p *plugin) NodeGetCapabilities(context.Context, *spec.NodeGetCapabilitiesRequest) (*spec.NodeGetCapabilitiesResponse, error) {
	rpc := &spec.NodeServiceCapability_Rpc{Rpc: &spec.NodeServiceCapability_RPC{Type: spec.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME}}
	return &spec.NodeGetCapabilitiesResponse{Capabilities: []*spec.NodeServiceCapability{{Type: rpc}}}, nil
}

// NodeGetInfo is the last of the agent's first questions.
func (p *plugin) NodeGetInfo(context.Context, *spec.NodeGetInfoRequest) (*spec.NodeGetInfoResponse, error) {
	p.answered = true
	return &spec.NodeGetInfoResponse{NodeId: p.m.name}, nil
}
