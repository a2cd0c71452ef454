package conns

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"
)

const stall = time.Minute

// pipes is a listener whose connections buffer nothing.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) Close() error {
	close(p)
	return nil
}

// served runs a test in virtual time, against a server that takes two connections.
func served(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, send func(request string) net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := make(pipes), &http.Server{Handler: handler}
		pace := Pace{Limit: stall, Setting: "the_stall", Logger: hclog.NewNullLogger()}
		count := PerClient{Max: 2, Setting: "the_count", Refuse: RefuseHTTP, Logger: hclog.NewNullLogger()}
		pace.Apply(server)
		go func() { _ = server.Serve(pace.Listen(count.Listen(listener))) }()
		defer server.Close()
		test(t, func(request string) net.Conn {
			near, far := net.Pipe()
			t.Cleanup(func() { near.Close() })
			listener <- far
			go func() { _, _ = io.WriteString(near, request) }()
			synctest.Wait()
			return near
		})
	})
}

const get = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"

func put(size int) string {
	return fmt.Sprintf("PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", size)
}

func answer(t *testing.T, conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must.NoError(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func countBody(w http.ResponseWriter, r *http.Request) {
	n, err := io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, n, " ", err)
}

func TestAClosedConnectionMakesRoom(t *testing.T) {
	served(t, countBody, func(t *testing.T, send func(string) net.Conn) {
		first, _ := send(""), send("")
		must.Eq(t, "429 this socket already has 2 connections, which is the limit (the_count)", answer(t, send(get)))
		first.Close()
		synctest.Wait()
		must.Eq(t, "200 0 <nil>", answer(t, send(get)))
	})
}

func TestABodyMustKeepUp(t *testing.T) {
	const seconds = 600
	for rate, want := range map[int]string{minBodyRate: "<nil>", minBodyRate / 2: "the limit (the_stall)", 1: "the limit (the_stall)"} {
		served(t, countBody, func(t *testing.T, send func(string) net.Conn) {
			conn, sent := send(put(rate*seconds)), make(chan struct{})
			go func() {
				defer close(sent)
				for range seconds {
					time.Sleep(time.Second)
					_, _ = conn.Write(make([]byte, rate))
				}
			}()
			must.StrHasSuffix(t, want, answer(t, conn))
			<-sent
		})
	}
}

func TestAQuietAnswerMayTakeForEver(t *testing.T) {
	served(t, func(w http.ResponseWriter, r *http.Request) {
		countBody(w, r)
		time.Sleep(100 * stall)
		fmt.Fprint(w, " ", r.Context().Err())
	}, func(t *testing.T, send func(string) net.Conn) {
		must.Eq(t, "200 0 <nil> <nil>", answer(t, send(get)))
		must.Eq(t, "200 2 <nil> <nil>", answer(t, send(put(2)+"ab")))
	})
}

func TestOnlyAReaderThatStopsIsCutOff(t *testing.T) {
	var failure error
	served(t, func(w http.ResponseWriter, _ *http.Request) {
		_, failure = io.WriteString(w, strings.Repeat("x", 1<<20))
	}, func(t *testing.T, send func(string) net.Conn) {
		conn := send(get)
		for range 20 {
			time.Sleep(stall * 9 / 10)
			_, err := conn.Read(make([]byte, 1))
			must.NoError(t, err)
		}
		time.Sleep(2 * stall)
		synctest.Wait()
		must.ErrorContains(t, failure, "has read nothing for 1m0s, which is the limit (the_stall)")
	})
}
