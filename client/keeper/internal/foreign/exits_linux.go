package foreign

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel's process connector, as linux/connector.h and linux/cn_proc.h define it.
const (
	connectorProc = 1
	listenOp      = 1
	ignoreOp      = 2
	exitEvent     = 0x80000000
	// The offsets in a message are past its netlink and connector headers.
	payloadAt                                  = unix.SizeofNlMsghdr + 20
	threadAt, processAt, statusAt, shortestEnd = payloadAt + 16, payloadAt + 20, payloadAt + 24, payloadAt + 28
)

// eventDelay bounds the time from a process's death to its event, which the kernel sends next.
const eventDelay = 2 * time.Second

// Exits learns how other parents' children end, on kernels whose pidfds do not tell. It
// needs root in the host's namespaces, and listens only while a process is watched.
type Exits struct {
	mu      sync.Mutex
	socket  *os.File
	watches map[int]*Watch
	refused bool
}

// Watch is that of one process.
type Watch struct {
	exits *Exits
	pid   int
	// ended closes at the exit of the first thread, whose ID is pid.
	ended     chan struct{}
	firstLeft bool
	status    unix.WaitStatus
}

// Watch returns nil if the kernel does not report exits to this process.
func (e *Exits) Watch(pid int) *Watch {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.socket == nil && !e.refused {
		if e.socket = listen(); e.socket != nil {
			e.watches = map[int]*Watch{}
			go e.read(e.socket)
		}
	}
	if e.refused = e.socket == nil; e.refused {
		return nil
	}
	w := &Watch{exits: e, pid: pid, ended: make(chan struct{})}
	e.watches[pid] = w
	return w
}

// Exit ends the watch of a process that is dead.
func (w *Watch) Exit() (status unix.WaitStatus, known bool) {
	select {
	case <-w.ended:
		known = true
		// The first thread may have left long before the last, which decides.
		time.Sleep(50 * time.Millisecond)
	case <-time.After(eventDelay):
	}
	w.Close()
	return w.status, known
}

// Close can be called on nil.
func (w *Watch) Close() {
	if w == nil {
		return
	}
	e := w.exits
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watches[w.pid] != w {
		return
	}
	if delete(e.watches, w.pid); len(e.watches) == 0 {
		hangUp(e.socket)
		e.socket = nil
	}
}

func (e *Exits) read(socket *os.File) {
	for {
		thread, process, status, err := nextExit(socket)
		if err != nil {
			return
		}
		e.mu.Lock()
		if w := e.watches[process]; w != nil {
			// A thread that leaves before the first says nothing of the process.
			if thread == process && !w.firstLeft {
				w.firstLeft = true
				close(w.ended)
			}
			if w.firstLeft && w.status == 0 {
				w.status = status
			}
		}
		e.mu.Unlock()
	}
}

func nextExit(socket *os.File) (thread, process int, status unix.WaitStatus, err error) {
	var message [128]byte
	at := func(offset int) uint32 { return binary.NativeEndian.Uint32(message[offset:]) }
	for {
		n, err := socket.Read(message[:])
		// After an overflow, a process whose event was dropped has an unknown exit.
		if err != nil && !errors.Is(err, unix.ENOBUFS) {
			return 0, 0, 0, err
		} else if n >= shortestEnd && at(payloadAt) == exitEvent {
			return int(at(threadAt)), int(at(processAt)), unix.WaitStatus(at(statusAt)), nil
		}
	}
}

// listen returns nil unless it has seen an exit reported. In a container the kernel accepts the request, and stays silent.
func listen() *os.File {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.NETLINK_CONNECTOR)
	if err != nil {
		return nil
	}
	// A filter loads words in network order.
	onlyExits := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: payloadAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: binary.BigEndian.Uint32(binary.NativeEndian.AppendUint32(nil, exitEvent)), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0xffff},
		{Code: unix.BPF_RET | unix.BPF_K},
	}
	err = errors.Join(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(onlyExits)), Filter: &onlyExits[0]}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20),
		unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: connectorProc}))
	socket := os.NewFile(uintptr(fd), "process connector")
	if err != nil || request(socket, listenOp) != nil {
		socket.Close()
		return nil
	}
	trial := make(chan int, 1)
	go endThread(trial)
	_ = socket.SetReadDeadline(time.Now().Add(eventDelay))
	for ended := <-trial; ; {
		if thread, _, _, err := nextExit(socket); err != nil {
			hangUp(socket)
			return nil
		} else if thread == ended {
			_ = socket.SetReadDeadline(time.Time{})
			return socket
		}
	}
}

// endThread makes a thread exit, and sends its ID.
func endThread(id chan<- int) {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		id <- unix.Gettid()
		return
	}
	// The main thread cannot exit.
	defer runtime.UnlockOSThread()
	other := make(chan int)
	go endThread(other)
	id <- <-other
}

// hangUp lets the kernel stop making events.
func hangUp(socket *os.File) {
	_ = request(socket, ignoreOp)
	socket.Close()
}

func request(socket *os.File, op uint32) error {
	return binary.Write(socket, binary.NativeEndian, struct {
		Header               unix.NlMsghdr
		Index, Val, Seq, Ack uint32
		Length, Flags        uint16
		Op                   uint32
	}{Header: unix.NlMsghdr{Len: payloadAt + 4, Type: unix.NLMSG_DONE}, Index: connectorProc, Val: connectorProc, Length: 4, Op: op})
}
