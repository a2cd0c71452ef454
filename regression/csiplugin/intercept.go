package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/drover/drover/regression/csiplugin/shared"
)

// intercept journals a call, and lets it misbehave.
func (p *plugin) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	call := shared.Call{Method: path.Base(info.FullMethod)}
	if !strings.HasPrefix(info.FullMethod, "/csi.v1.Identity/") && !strings.Contains(call.Method, "Get") {
		p.describe(&call, request.(proto.Message))
		p.note(call)
		defer func() {
			call.Code = status.Code(err).String()
			p.note(call)
		}()
	}
	if call.Volume != "" {
		if _, busy := p.busy.LoadOrStore(call.Volume, true); busy {
			return nil, status.Error(codes.Aborted, "another call for this volume is in flight")
		}
		defer p.busy.Delete(call.Volume)
	}

	due := time.Now().Add(p.fault(call.Method).Delay)
	if err := hold(ctx, func() bool { return time.Now().Before(due) || p.fault(call.Method).Hang }); err != nil {
		return nil, err
	}
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		if code.String() == p.fault(call.Method).Code {
			return nil, status.Error(code, "the test asked for this error")
		}
	}
	response, err = handle(ctx, request)
	if err := hold(ctx, func() bool { return p.fault(call.Method).HangAfter }); err != nil {
		return nil, err
	}
	return response, err
}

func (p *plugin) describe(call *shared.Call, request proto.Message) {
	text, _ := protojson.Marshal(request) // it was just decoded
	call.Request = string(text)
	if r, ok := request.(interface{ GetVolumeId() string }); ok {
		call.Volume = r.GetVolumeId()
	}
	if r, ok := request.(interface{ GetNodeId() string }); ok {
		call.Node = r.GetNodeId()
	} else if strings.HasPrefix(call.Method, "Node") {
		call.Node = p.Node
	}
}

func hold(ctx context.Context, held func() bool) error {
	for held() {
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (p *plugin) fault(method string) (fault shared.Fault) {
	if text, err := os.ReadFile(shared.FaultPath(p.Storage, method)); err == nil {
		if err := json.Unmarshal(text, &fault); err != nil {
			log.Fatal(err)
		}
	}
	return fault
}

func (p *plugin) note(call shared.Call) {
	call.Type, call.Host, call.PID, call.Version = p.Type, p.Node, os.Getpid(), p.Version
	call.Consumers, call.Time = p.consumers(), time.Now()
	if err := shared.Append(p.Storage, call); err != nil {
		log.Fatal(err)
	}
}
