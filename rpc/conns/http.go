package conns

import (
	"fmt"
	"net"
	"net/http"
)

// RefuseHTTP is PerClient.Refuse for a port that speaks HTTP.
func RefuseHTTP(conn net.Conn, reason string) {
	// A client takes an answer that comes before its request for a broken connection.
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		AnswerHTTP(conn, http.StatusTooManyRequests, reason)
	}
}

// AnswerHTTP writes the only response of a connection that no http.Server has.
func AnswerHTTP(conn net.Conn, status int, text string) {
	// If this fails, the peer has gone.
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s",
		status, http.StatusText(status), len(text), text)
}
