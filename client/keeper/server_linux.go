package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
	"github.com/drover/drover/client/keeper/internal/foreign"
)

// server is the state of the keeper process.
type server struct {
	dir      string
	bootID   string
	listener *net.UnixListener
	fences   *fence.Host
	spawner  *spawner
	cores    coreTable
	exits    foreign.Exits
	askExit  handover.AskExit
	// pins is the directory in which the pidfds of tasks are mounted.
	pins      string
	unpinning sync.WaitGroup
	// inherited are the tasks that an earlier keeper did not see end.
	inherited []*task
	// left closes when the keeper has decided to exit.
	left chan struct{}

	mu    sync.Mutex
	tasks map[string]*task
	// busy counts the tasks that have not ended.
	busy  int
	peers map[*peer]struct{}
	// outdated is set when the agent runs another binary than the keeper.
	outdated bool
	leaving  bool
	// queuedWarnings holds the latest warnings that no agent has received.
	queuedWarnings []string
}

const maxQueuedWarnings = 100

func newServer(dir string) (*server, error) {
	bootID, err := proc.BootID()
	if err != nil {
		return nil, err
	}
	records, err := loadRecords(filepath.Join(dir, tasksDir))
	if err != nil {
		return nil, err
	}
	s := &server{
		dir:    dir,
		bootID: bootID,
		left:   make(chan struct{}),
		tasks:  map[string]*task{},
		peers:  map[*peer]struct{}{},
		cores:  coreTable{tasks: map[string]placement{}},
	}
	if s.listener, err = listen(dir); err != nil {
		return nil, err
	}
	// The same path can be another directory in another mount namespace.
	unique := "drover-" + digest(dir, fileID(dir))
	s.fences, s.pins = fence.NewHost(unique, s.warn), filepath.Join(pinsRoot, unique)
	s.spawner = newSpawner()
	for name, rec := range records {
		s.restore(s.newTask(name, rec))
	}
	return s, nil
}

func (s *server) restore(t *task) {
	s.tasks[t.name] = t
	if t.FinishedAt.IsZero() {
		if t.BootID == s.bootID {
			t.orphan = t.Process.OpenPinned(t.pinPath())
			t.Fence.Cpuset = s.fences.CpusetPath(t.name)
			s.cores.add(t)
		}
		s.inherited = append(s.inherited, t)
		s.busy++
		return
	}
	proc.Unpin(t.pinPath())
	close(t.launched)
	close(t.ended)
}

func listen(dir string) (*net.UnixListener, error) {
	path := filepath.Join(dir, socketFile)
	if err := removeIfPresent(path); err != nil {
		return nil, err
	}
	listener, err := withSocketAddr(dir, func(addr *net.UnixAddr) (*net.UnixListener, error) {
		return net.ListenUnix("unix", addr)
	})
	if err != nil {
		return nil, fmt.Errorf("creating %s: %w", path, err)
	}
	// The address is valid only inside withSocketAddr.
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(path, 0o600)
}

// run serves until no task is running and no agent needs this keeper.
func (s *server) run(first *net.UnixConn) {
	socket := filepath.Join(s.dir, socketFile)
	socketID := fileID(socket)

	s.addPeer(first)
	for _, t := range s.inherited {
		go t.adopt()
	}
	go s.accept()

	<-s.left
	// The directory may have been wiped and taken over by another keeper.
	if fileID(socket) == socketID {
		os.Remove(socket)
	}
	s.listener.Close()
	s.fences.Close()
	s.unpinning.Wait()
	os.Remove(s.pins)
}

func (s *server) accept() {
	for {
		conn, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of descriptors or memory, which passes.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if _, err := ownPeer(conn); err != nil {
			conn.Close()
			continue
		}
		s.addPeer(conn)
	}
}

func (s *server) addPeer(conn *net.UnixConn) {
	p := newPeer(s, conn)
	s.mu.Lock()
	s.peers[p] = struct{}{}
	s.mu.Unlock()
	go func() {
		p.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.peers, p)
		s.leaveIfIdle()
	}()
}

// leaveIfIdle needs s.mu.
func (s *server) leaveIfIdle() {
	if s.busy == 0 && (len(s.peers) == 0 || s.outdated) && !s.leaving {
		s.leaving = true
		close(s.left)
	}
}

// lookUp returns the task that req is about, or nil, and starts it if req is its first start. ok
// is false if this keeper is exiting; the agent then asks the next one.
func (s *server) lookUp(req request) (t *task, ok bool) {
	name := taskName(req.Task)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leaving {
		return nil, false
	}
	if s.tasks[name] == nil && (req.Op == opStart || req.Op == opAdopt) {
		s.tasks[name] = s.newTask(name, record{ID: req.Task, BootID: s.bootID, Logs: req.Spec.Logs})
		s.busy++
		if req.Op == opAdopt {
			go s.tasks[name].admit(req.Spec)
		} else {
			go s.tasks[name].start(req.Spec)
		}
	}
	return s.tasks[name], true
}

// markEnded wakes those who wait for a task, of which only the record is left.
func (s *server) markEnded(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.startErr != nil {
		delete(s.tasks, t.name)
	}
	close(t.ended)
	s.busy--
	s.leaveIfIdle()
}

// forget removes the record of a task that has ended.
func (s *server) forget(t *task) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks[t.name] != t {
		return nil
	}
	if err := removeIfPresent(t.path(recordSuffix)); err != nil {
		return err
	}
	delete(s.tasks, t.name)
	return nil
}

// warn puts a line in the agent's log, now or when one connects.
func (s *server) warn(format string, args ...any) {
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queuedWarnings = append(s.queuedWarnings, text)
	s.queuedWarnings = s.queuedWarnings[max(len(s.queuedWarnings)-maxQueuedWarnings, 0):]
	for p := range s.peers {
		go p.relayWarnings()
	}
}

func (s *server) takeWarnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	warnings := s.queuedWarnings
	s.queuedWarnings = nil
	return warnings
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
