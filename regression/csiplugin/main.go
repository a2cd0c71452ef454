// Csiplugin is a CSI plugin for tests, and a task that uses its volumes. The
// harness builds it and writes its jobs.
//
//	csiplugin serve SETTINGS
//	csiplugin consume STORAGE ALLOC DIR LINGER
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"

	"github.com/drover/drover/regression/csiplugin/shared"
)

func main() {
	err := errors.New("usage: csiplugin serve SETTINGS | consume STORAGE ALLOC DIR LINGER")
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "serve":
		err = serve(args[1])
	case len(args) == 5 && args[0] == consumeCommand:
		err = consume(args[2], args[3], args[4])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "csiplugin:", err)
		os.Exit(1)
	}
}

type plugin struct {
	csi.UnimplementedIdentityServer
	csi.UnimplementedControllerServer
	csi.UnimplementedNodeServer
	shared.Settings
	// hostDir is what /local/csi stands for, if the plugin has to translate paths.
	hostDir string
	// busy holds the volumes that have a call in flight.
	busy sync.Map
}

// serve ends at the first signal and unmounts nothing, as real plugins do.
func serve(settings string) error {
	p := new(plugin)
	if err := json.Unmarshal([]byte(settings), &p.Settings); err != nil {
		return err
	}
	socket, ok := strings.CutPrefix(os.Getenv("CSI_ENDPOINT"), "unix://")
	if !ok {
		return errors.New("CSI_ENDPOINT does not name a Unix socket")
	}
	if p.OnHost {
		p.hostDir = filepath.Join(socket, "../../..", p.Type, p.ID)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	p.note(shared.Call{Method: shared.Started})
	if _, err := p.listen(socket); err != nil {
		return err
	}
	<-signals
	p.note(shared.Call{Method: shared.Signalled})
	return nil
}

func (p *plugin) listen(socket string) (*grpc.Server, error) {
	_ = os.Remove(socket) // Listen reports what matters
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(p.intercept))
	csi.RegisterIdentityServer(server, p)
	if p.Type != "node" {
		csi.RegisterControllerServer(server, p)
	}
	if p.Type != "controller" {
		csi.RegisterNodeServer(server, p)
	}
	go func() { _ = server.Serve(listener) }()
	return server, nil
}
