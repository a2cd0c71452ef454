package consensus

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Raft trusts whoever answers at an address. So each connection opens with the
// IDs of the server that it is meant for and of the caller's cluster, and the
// answer is one byte.
const (
	idLength = 36

	verdictWelcome      byte = 'y'
	verdictOtherServer  byte = 's'
	verdictOtherCluster byte = 'c'

	transportTimeout = 10 * time.Second
)

// transport passes the ID of each call's target down to checkedLayer.
type transport struct {
	*raft.NetworkTransport
	members func() []Member
	acks    acks
	// calls, if set, has this server's calls to itself besides those from the network.
	calls chan raft.RPC
}

func newTransport(layer raft.StreamLayer, self *identity, members func() []Member, logger hclog.Logger) *transport {
	return &transport{members: members, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: checkedLayer{layer, self}, MaxPool: 3, Timeout: transportTimeout, Logger: logger, MsgpackUseNewTimeFormat: true,
		// No pipelining. A pipeline that meets a refusal while two more calls are under way
		// never ends: it sends its follower nothing more, and keeps raft from shutting down.
		MaxRPCsInFlight: 1,
	})}
}

// route prefers the address that gossip knows, so that servers which have all
// moved can still elect the leader that will record it. Raft's
// own address follows it, since anyone can write to gossip that has no key.
func (t *transport) route(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	if member, known := byID(t.members())[id]; known && member.Alive() && member.Address() != string(address) {
		address = raft.ServerAddress(member.Address()) + "@" + address
	}
	return raft.ServerAddress(id) + "@" + address
}

func (t *transport) AppendEntriesPipeline(id raft.ServerID, address raft.ServerAddress) (raft.AppendPipeline, error) {
	return t.NetworkTransport.AppendEntriesPipeline(id, t.route(id, address))
}

// AppendEntries offers a refused request again, without the entries that the follower seems to have.
// A follower cannot check the entry at which its snapshot ends once it has later ones. If its answer
// to those was lost, raft would send it that snapshot again and again, and never another entry.
func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress, in *raft.AppendEntriesRequest, out *raft.AppendEntriesResponse) error {
	call := ack{term: in.Term, round: t.acks.round.Load(), sent: time.Now()}
	err := t.NetworkTransport.AppendEntries(id, t.route(id, address), in, out)
	if err == nil && out.Term <= in.Term {
		t.acks.note(id, call)
	}
	if err != nil || out.Success || out.Term > in.Term || out.LastLog <= in.PrevLogEntry || len(in.Entries) == 0 {
		return err
	}
	// Logs that agree on one entry agree on all before it, so a success holds for the whole request.
	held, rest := min(out.LastLog-in.PrevLogEntry, uint64(len(in.Entries))), *in
	rest.PrevLogEntry, rest.PrevLogTerm, rest.Entries = in.Entries[held-1].Index, in.Entries[held-1].Term, in.Entries[held:]
	*out = raft.AppendEntriesResponse{}
	return t.NetworkTransport.AppendEntries(id, t.route(id, address), &rest, out)
}

func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress, in *raft.RequestVoteRequest, out *raft.RequestVoteResponse) error {
	return t.NetworkTransport.RequestVote(id, t.route(id, address), in, out)
}

func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress, in *raft.RequestPreVoteRequest, out *raft.RequestPreVoteResponse) error {
	return t.NetworkTransport.RequestPreVote(id, t.route(id, address), in, out)
}

func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress, in *raft.InstallSnapshotRequest, out *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.NetworkTransport.InstallSnapshot(id, t.route(id, address), in, out, data)
}

func (t *transport) TimeoutNow(id raft.ServerID, address raft.ServerAddress, in *raft.TimeoutNowRequest, out *raft.TimeoutNowResponse) error {
	return t.NetworkTransport.TimeoutNow(id, t.route(id, address), in, out)
}

// checkedLayer connects only the intended servers of one cluster.
type checkedLayer struct {
	raft.StreamLayer
	self *identity
}

func (l checkedLayer) Dial(route raft.ServerAddress, timeout time.Duration) (conn net.Conn, err error) {
	id, addresses, _ := strings.Cut(string(route), "@")
	gossiped, listed, differ := strings.Cut(addresses, "@")
	if conn, err = l.dial(id, gossiped, timeout); err != nil && differ {
		return l.dial(id, listed[strings.LastIndex(listed, "@")+1:], timeout)
	}
	return conn, err
}

func (l checkedLayer) dial(id, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := l.StreamLayer.Dial(raft.ServerAddress(address), timeout)
	if err != nil {
		return nil, err
	}
	if err := l.introduce(conn, id, timeout); err != nil {
		conn.Close()
		return nil, fmt.Errorf("calling server %s at %s: %w", id, address, err)
	}
	return conn, nil
}

func (l checkedLayer) introduce(conn net.Conn, id string, timeout time.Duration) error {
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, id+l.self.clusterID()); err != nil {
		return err
	}
	var verdict [1]byte
	if _, err := io.ReadFull(conn, verdict[:]); err != nil {
		return err
	}
	switch verdict[0] {
	case verdictWelcome:
		return conn.SetDeadline(time.Time{})
	case verdictOtherCluster:
		return errOtherCluster
	}
	return errors.New("another server has that address now")
}

func (l checkedLayer) Accept() (net.Conn, error) {
	conn, err := l.StreamLayer.Accept()
	if err != nil {
		return nil, err
	}
	return checkedConn{conn, sync.OnceValue(func() bool { return l.admit(conn) })}, nil
}

func (l checkedLayer) admit(conn net.Conn) bool {
	var hello [2 * idLength]byte
	if conn.SetDeadline(time.Now().Add(transportTimeout)) != nil {
		return false
	}
	if _, err := io.ReadFull(conn, hello[:]); err != nil {
		return false
	}
	verdict := verdictWelcome
	if string(hello[:idLength]) != l.self.id {
		verdict = verdictOtherServer
	} else if err := l.self.enroll(string(hello[idLength:])); errors.Is(err, errOtherCluster) {
		verdict = verdictOtherCluster
	} else if err != nil {
		return false
	}
	_, err := conn.Write([]byte{verdict})
	return err == nil && verdict == verdictWelcome && conn.SetDeadline(time.Time{}) == nil
}

// checkedConn does its check on the first read, so that Accept never waits for
// a peer. A refusal is the caller's to log.
type checkedConn struct {
	net.Conn
	admitted func() bool
}

func (c checkedConn) Read(p []byte) (int, error) {
	if !c.admitted() {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) {
		err = io.EOF
	}
	return n, err
}
