package telemetry

import (
	"context"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/internal/retry"
)

const (
	// maxPacket fits into one Ethernet frame.
	maxPacket   = 1400
	pushTimeout = 5 * time.Second
)

// sink is a receiver of the statsd protocol.
type sink struct {
	setting, network, address string
	// tagged sends labels as DogStatsD tags, after the constant tags. Otherwise their values are appended to the name.
	tagged bool
	tags   []string

	conn net.Conn
	// totals holds each counter and summary as it was last sent.
	totals map[string]total
}

type total struct {
	value float64
	count uint64
}

func sinksOf(t *config.Telemetry) (sinks []*sink) {
	datadog := &sink{setting: "datadog_address", network: "udp", address: t.DatadogAddress, tagged: true, tags: t.DatadogTags}
	if path, found := strings.CutPrefix(datadog.address, "unix://"); found {
		datadog.network, datadog.address = "unixgram", path
	}
	for _, s := range []*sink{
		{setting: "statsd_address", network: "udp", address: t.StatsdAddress},
		{setting: "statsite_address", network: "tcp", address: t.StatsiteAddress},
		datadog,
	} {
		if s.address != "" {
			sinks = append(sinks, s)
		}
	}
	return sinks
}

// Wanted reports whether Prometheus or a statsd sink is configured.
func Wanted(t *config.Telemetry) bool { return t.Prometheus || len(sinksOf(t)) > 0 }

// Push sends a reading to the configured sinks, if there are any, every collection interval until ctx ends.
func (c *Collector) Push(ctx context.Context) {
	for _, s := range sinksOf(&c.Config.Telemetry) {
		go c.pushTo(ctx, s)
	}
}

func (c *Collector) pushTo(ctx context.Context, s *sink) {
	defer s.disconnect()
	var warnedAt time.Time
	// With a ticker, the reading that was just sent could still be cached, and be sent again.
	for retry.Sleep(ctx, c.Config.Telemetry.CollectionInterval) {
		if err := s.send(ctx, s.lines(c.Read())); err != nil && ctx.Err() == nil {
			s.disconnect()
			if time.Since(warnedAt) >= time.Minute {
				warnedAt = time.Now()
				c.Logger.Warn("cannot send metrics", "to", s.setting, "error", err)
			}
		}
	}
}

func (s *sink) disconnect() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

func (s *sink) send(ctx context.Context, lines []string) (err error) {
	if s.conn == nil {
		if s.conn, err = (&net.Dialer{Timeout: pushTimeout}).DialContext(ctx, s.network, s.address); err != nil {
			return err
		}
	}
	if err := s.conn.SetWriteDeadline(time.Now().Add(pushTimeout)); err != nil {
		return err
	}
	var packet []byte
	for i, line := range lines {
		packet = append(append(packet, line...), '\n')
		if i == len(lines)-1 || len(packet)+len(lines[i+1]) >= maxPacket {
			if _, err := s.conn.Write(packet); err != nil {
				return err
			}
			packet = packet[:0]
		}
	}
	return nil
}

// lines gives counters as their growth since the last call, and timings as
// their mean, at the sample rate that makes the receiver count them all.
func (s *sink) lines(r *Reading) (lines []string) {
	earlier := s.totals
	s.totals = map[string]total{}
	for _, each := range r.series {
		if each.kind == gauge {
			lines = append(lines, s.line(each, decimal(each.value)+"|g"))
			continue
		}
		id := seriesKey(each.name, each.labels)
		before, known := earlier[id]
		s.totals[id] = total{each.value, each.count}
		growth, samples := each.value-before.value, float64(each.count-before.count)
		switch {
		case !known && each.inherited:
		case each.kind == counter && growth > 0:
			lines = append(lines, s.line(each, decimal(growth)+"|c"))
		case each.kind == summary && samples > 0:
			lines = append(lines, s.line(each, decimal(growth/samples)+"|ms|@"+decimal(1/samples)))
		}
	}
	return lines
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (s *sink) line(of series, value string) string {
	name := replaceSeparators(":|", of.name)
	var tags []string
	for _, tag := range s.tags {
		tags = append(tags, replaceSeparators("|,", tag))
	}
	for _, each := range of.labels {
		if s.tagged {
			tags = append(tags, each.name+":"+replaceSeparators("|,", each.value))
		} else {
			name += "." + replaceSeparators(":|", each.value)
		}
	}
	if len(tags) > 0 {
		value += "|#" + strings.Join(tags, ",")
	}
	return name + ":" + value
}

// replaceSeparators replaces the protocol's separators, for which it has no escape.
func replaceSeparators(separators, text string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(separators, c) || unicode.IsSpace(c) || unicode.IsControl(c) {
			return '_'
		}
		return c
	}, text)
}
