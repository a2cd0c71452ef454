package rpc

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/rpc/rpctest"
)

func TestASilentPeerIsDroppedLaterInALargeCluster(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{0: 12 * time.Second, 20 * time.Second: 28 * time.Second, time.Hour: 38 * time.Second} {
		rpctest.Bubble(t, func(t *testing.T, _ *rpctest.Network) {
			ours, theirs := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, theirs) }()
			began := time.Now()
			s, err := newSession(ours, true, func() time.Duration { return asked }, hclog.NewNullLogger())
			must.NoError(t, err)
			s.serve(http.NotFoundHandler(), hclog.NewNullLogger())
			must.Eq(t, want, time.Since(began))
		})
	}
}

type recordingConn struct {
	net.Conn
	writes []string
}

func (c *recordingConn) Write(p []byte) (int, error) {
	c.writes = append(c.writes, string(p))
	return len(p), nil
}

func TestAFrameIsOneWrite(t *testing.T) {
	const (
		ping   = "\x00\x02\x00\x01" + "\x00\x00\x00\x00" + "\x00\x00\x00\x07"
		header = "\x00\x00\x00\x00" + "\x00\x00\x00\x01" + "\x00\x00\x00\x0c"
	)
	conn := new(recordingConn)
	below := &link{Conn: conn}
	// The body looks like a header.
	for _, part := range []string{ping, header, header, ping} {
		n, err := below.Write([]byte(part))
		must.NoError(t, err)
		must.Eq(t, len(part), n)
	}
	must.Eq(t, []string{ping, header + header, ping}, conn.writes)
}

func TestAPanicInAFeedIsLoggedAndEndsIt(t *testing.T) {
	ours, theirs := net.Pipe()
	var logged bytes.Buffer
	go feed(ours, log.New(&logged, "", 0), func(io.Writer) error { panic("a mistake") })
	sent, err := io.ReadAll(theirs)
	must.NoError(t, err)
	must.StrNotContains(t, string(sent), "a mistake")
	must.StrContains(t, logged.String(), "a mistake")
}
