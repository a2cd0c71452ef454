package service

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	// maxOutput bounds what is kept of a response or a script's output.
	maxOutput = 3 << 10
	// firstRetry grows by half with each try, until a check first passes or it reaches the interval.
	// Doubling, as retry.Backoff does, would find a task healthy later.
	firstRetry = 50 * time.Millisecond
)

// repeat calls run at once and then after each interval. Until run first returns true it
// calls sooner, so that a starting task is found healthy without delay.
func repeat(ctx context.Context, interval time.Duration, run func() (settled bool)) {
	for pause := firstRetry; ctx.Err() == nil; pause = min(pause+pause/2, interval) {
		began := time.Now()
		if run() {
			pause = interval
		}
		retry.Sleep(ctx, pause-time.Since(began))
	}
}

// probe runs an http or tcp check once.
func probe(ctx context.Context, c check) result {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	run := probeTCP
	if c.Type == model.CheckHTTP {
		run = probeHTTP
	}
	r, err := run(ctx, c)
	if err != nil {
		return result{state: critical, output: "nomad: " + err.Error()}
	}
	return r
}

func probeTCP(ctx context.Context, c check) (result, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.hostPort())
	if err != nil {
		return result{}, err
	}
	conn.Close()
	return result{state: passing, output: "nomad: tcp ok"}, nil
}

func probeHTTP(ctx context.Context, c check) (result, error) {
	url, err := c.url()
	if err != nil {
		return result{}, err
	}
	request, err := http.NewRequestWithContext(ctx, c.Method, url, strings.NewReader(c.Body))
	if err != nil {
		return result{}, err
	}
	for name, values := range c.Header {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	client := http.Client{
		// No proxy and no kept connection: the check is of whether the task accepts one.
		Transport: &http.Transport{
			DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: c.TLSSkipVerify},
		},
		CheckRedirect: stayOnTask,
	}
	response, err := client.Do(request)
	if err != nil {
		return result{}, err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		return result{state: passing, output: "nomad: http ok", statusCode: response.StatusCode}, nil
	}
	// What could be read is all that there is to show.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxOutput))
	return result{state: critical, output: string(body), statusCode: response.StatusCode}, nil
}

// stayOnTask does not follow a redirect to another host, so that a task
// cannot make the agent fetch other addresses.
func stayOnTask(next *http.Request, before []*http.Request) error {
	const maxRedirects = 10
	if next.URL.Host != before[0].URL.Host || len(before) >= maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}
