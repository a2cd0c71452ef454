package identity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
	"github.com/drover/drover/rpc/conns"
)

const (
	socketName = "api.sock"

	// maxConnections keeps one task from using up the agent's descriptors.
	maxConnections = 100
	maxHeaderBytes = 128 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
)

// socket serves the agent's API to one task.
type socket struct {
	handler http.Handler
	logger  hclog.Logger

	mu       sync.Mutex
	server   *http.Server
	listener net.Listener
	// file identifies the socket, in case the task replaces it with something else.
	file fs.FileInfo
}

// open does nothing if the socket is still there.
func (s *socket) open(dir allocdir.Dir, task string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	root, err := dir.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Join(task, allocdir.Secrets, socketName)
	if found, err := root.Lstat(name); err == nil {
		if s.file != nil && os.SameFile(s.file, found) {
			return nil
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	s.stop()
	listener, err := listenIn(root, name)
	if err != nil {
		return err
	}
	// The task may run as any user; its token is what admits it.
	if err = root.Chmod(name, 0o666); err == nil {
		s.file, err = root.Lstat(name)
	}
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: s.handler, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout}
	s.server, s.listener = server, listener
	const setting = "fixed on the task API"
	pace := conns.Pace{Limit: idleTimeout, Setting: setting, Logger: s.logger}
	count := conns.PerClient{Max: maxConnections, Setting: setting, Refuse: conns.RefuseHTTP, Logger: s.logger}
	pace.Apply(server)
	// Serve ends only when stop closes it.
	go func() {
		_ = panics.Catch(s.logger, "the task API", func() error { return server.Serve(pace.Listen(count.Listen(listener))) })
	}()
	return nil
}

// listenIn binds through a descriptor of the directory. That follows no link out
// of the allocation, and is short however long the directory's path is.
func listenIn(root *os.Root, name string) (*net.UnixListener, error) {
	dir, err := root.OpenFile(filepath.Dir(name), allocdir.ReadFlags, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	address := filepath.Join(root.Name(), name)
	if runtime.GOOS == "linux" {
		address = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(name))
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, err
	}
	// The address names a descriptor that is closed by then, and may have been reused.
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

func (s *socket) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

// stop closes the listener itself too, since Serve may not have begun.
func (s *socket) stop() {
	if s.server != nil {
		_, _ = s.server.Close(), s.listener.Close()
		s.server, s.listener, s.file = nil, nil, nil
	}
}

// taskAPI is the agent's API, for callers who have a workload identity or an ACL token.
type taskAPI struct{ node *provide.Node }

func (a *taskAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token := tokenOf(r)
	if err := a.authenticate(r.Context(), token); err != nil {
		refuse(w, err)
		return
	}
	a.serveWhileValid(w, r, token)
}

func refuse(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, errNoToken):
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case err.Error() == model.ErrDenied.Error():
		http.Error(w, err.Error(), http.StatusForbidden)
	case model.KindOf(err) == model.Denied:
		http.Error(w, "Permission denied: "+err.Error(), http.StatusForbidden)
	default:
		http.Error(w, "cannot check the token: "+err.Error(), http.StatusInternalServerError)
	}
}

var errNoToken = model.Denied.Errorf("Unauthorized")

func tokenOf(r *http.Request) string {
	token := strings.TrimSpace(r.Header.Get("X-Nomad-Token"))
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); token == "" && strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(rest)
	}
	return token
}

func (a *taskAPI) authenticate(ctx context.Context, token string) error {
	if token == "" {
		return errNoToken
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if model.IsUUID(token) {
		_, err := rpc.ResolveToken.Call(ctx, a.node.Servers, &model.GrantRequest{Secret: token})
		return err
	}
	_, err := rpc.VerifyIdentity.Call(ctx, a.node.Servers, &rpc.IdentityToken{Token: token})
	return err
}
