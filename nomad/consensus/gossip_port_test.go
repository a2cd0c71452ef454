package consensus

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestAHealthCheckOfTheSerfPortLogsNothing(t *testing.T) {
	t.Parallel()
	log := new(syncBuffer)
	s := (&gossiping{t: t}).start("a", 1, func(c *Config) { c.Logger = log.logger() })
	send := func(text string) {
		conn, err := net.Dial("tcp", s.Status().Gossip)
		must.NoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, text)
		must.NoError(t, err)
		must.NoError(t, conn.(*net.TCPConn).CloseWrite())
		// The server hangs up after whatever it logs.
		_, err = io.Copy(io.Discard, conn)
		must.NoError(t, err)
	}
	send("")
	must.StrNotContains(t, log.text(), "memberlist")
	send("\x06")
	must.Eq(t, 1, strings.Count(log.text(), "the sender is no Drover server"))
}
