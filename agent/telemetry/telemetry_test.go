package telemetry

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/model"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func reading(at time.Time) *Reading {
	return &Reading{config: &config.Telemetry{FilterDefault: true, InMemoryInterval: 10 * time.Second}, at: at}
}

func parse(t *testing.T, r *Reading) map[string]*dto.MetricFamily {
	r.finish()
	parser := expfmt.NewTextParser(prometheus.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(r.Prometheus()))
	must.NoError(t, err)
	return families
}

func statsd(s *sink, r *Reading) []string {
	r.finish()
	return s.lines(r)
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "a\"} 1\nfake{x=\"\\n|#,:é"
	r := reading(noon)
	r.host = "real"
	l := r.withMeta(labels{{"job", hostile}}, map[string]string{
		"job": "forged", "host": "forged", "__name__": "a", "1st": "\xff", "a.b": "first", "a/b": "second", hostile: "c",
	})
	addGauge(r, "x", 1, l)
	addGauge(r, "x", 2, l)
	addGauge(r, "infinite", math.Inf(1), nil)

	families := parse(t, r)
	must.MapLen(t, 1, families)
	must.Len(t, 1, families["nomad_x"].Metric)
	got := map[string]string{}
	for _, pair := range families["nomad_x"].Metric[0].Label {
		got[pair.GetName()] = pair.GetValue()
	}
	must.Eq(t, map[string]string{
		"job": hostile, "host": "real", "_name__": "a", "_1st": "\uFFFD", "a_b": "first", "a___1_fake_x___n_____": "c",
	}, got)
	_, err := json.Marshal(r.Summary())
	must.NoError(t, err)

	r = reading(noon)
	addGauge(r, "x", 1, labels{{"job", "a b\n|#,:"}})
	must.Eq(t, []string{"nomad.x.a_b__#,_:1|g"}, statsd(&sink{}, r))
	must.Eq(t, []string{"nomad.x:1|g|#env:a,job:a_b__#_:"}, statsd(&sink{tagged: true, tags: []string{"env:a"}}, r))
}

func TestTheLongestPrefixDecides(t *testing.T) {
	r := reading(noon)
	r.config.PrefixFilter = []string{"+nomad.raft.apply", "-nomad.raft", "-nomad.both", "+nomad.both", "+nomad.client"}
	for _, r.config.FilterDefault = range []bool{true, false} {
		for name, want := range map[string]bool{
			"nomad.raft.apply": true, "nomad.raft.peers": false, "nomad.both": false, "nomad.client.uptime": true, "nomad.other": r.config.FilterDefault,
		} {
			must.Eq(t, want, r.allows(name), must.Sprint(name))
		}
	}
}

func TestCountersAndTimingsInEachFormat(t *testing.T) {
	c := &recorder{interval: 10 * time.Second}
	at := func(seconds int) *Reading {
		r := reading(noon.Add(time.Duration(seconds) * time.Second))
		c.report(r)
		return r
	}
	for i, took := range []float64{2, 4, 6, 100} {
		now := noon.Add(time.Duration(4*i) * time.Second)
		c.observe(now, summary, []string{"took"}, took, nil)
		c.observe(now, counter, []string{"done"}, 1, nil)
		c.observe(now, gauge, []string{"level"}, took, nil)
	}
	families := parse(t, at(15))
	took := families["nomad_took"].Metric[0].Summary
	must.Eq(t, []float64{4, 112, 4, 100}, []float64{float64(took.GetSampleCount()), took.GetSampleSum(), took.Quantile[0].GetValue(), took.Quantile[2].GetValue()})
	must.Eq(t, 4, families["nomad_done"].Metric[0].Counter.GetValue())
	must.Eq(t, 100, families["nomad_level"].Metric[0].Gauge.GetValue())

	must.Eq(t, []sampledValue{{Name: "nomad.took", Count: 3, Rate: 1.2, Sum: 12, Min: 2, Max: 6, Mean: 4, Stddev: 2, Labels: map[string]string{}}}, at(15).Summary().Samples)
	must.Eq(t, 100, at(25).Summary().Samples[0].Sum)
	must.SliceEmpty(t, at(35).Summary().Samples)

	receiver := &sink{}
	must.Eq(t, []string{"nomad.done:4|c", "nomad.level:100|g", "nomad.took:28|ms|@0.25"}, statsd(receiver, at(15)))
	c.observe(noon.Add(100*time.Second), counter, []string{"done"}, 3, nil)
	must.Eq(t, []string{"nomad.done:3|c"}, statsd(receiver, at(100)))
	must.True(t, math.IsNaN(parse(t, at(100))["nomad_took"].Metric[0].Summary.Quantile[0].GetValue()))
}

func TestARestartedAgentDoesNotPushOldEventsAgain(t *testing.T) {
	receiver, task := &sink{}, lifecycle.Task{Starts: 5, Restarts: 4}
	read := func() *Reading {
		r := reading(noon)
		r.addTaskCounters(task, nil, true)
		return r
	}
	must.SliceEmpty(t, statsd(receiver, read()))
	task.Phase, task.Failed, task.OOMKills, task.FinishedAt = lifecycle.Dead, true, 1, noon.Add(-time.Second)
	must.Eq(t, []string{"nomad.client.allocs.failed:1|c", "nomad.client.allocs.oom_killed:1|c"}, statsd(receiver, read()))
	must.Eq(t, "nomad.client.allocs.failed", read().Summary().Counters[0].Name)
}

func TestTheQueueIsCountedByJob(t *testing.T) {
	r := reading(noon)
	r.addQueue([]*model.Evaluation{
		{JobID: "a", Type: api.JobTypeBatch}, {JobID: "a", Type: api.JobTypeBatch}, {JobID: "a", Type: api.JobTypeBatch},
		{JobID: "a", Namespace: "other", Type: api.JobTypeService}, {JobID: "b", WaitUntil: noon.Add(time.Hour)},
	})
	must.SliceContainsSubset(t, statsd(&sink{}, r), []string{
		"nomad.nomad.broker.total_ready:2|g", "nomad.nomad.broker.total_pending:2|g", "nomad.nomad.broker.total_waiting:1|g", "nomad.nomad.broker.batch.ready:1|g",
	})
}

func TestPushReachesEachSink(t *testing.T) {
	var datagrams []net.PacketConn
	for _, address := range [][2]string{{"udp", "127.0.0.1:0"}, {"unixgram", t.TempDir() + "/s"}} {
		socket, err := net.ListenPacket(address[0], address[1])
		must.NoError(t, err)
		defer socket.Close()
		datagrams = append(datagrams, socket)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	defer listener.Close()
	c := &Collector{Logger: hclog.NewNullLogger(), Config: &config.Config{NodeName: "n", Telemetry: config.Telemetry{
		CollectionInterval: 10 * time.Millisecond, InMemoryInterval: time.Second, UseNodeName: true, PrefixFilter: []string{"+nomad.runtime.sys"},
		StatsdAddress: datagrams[0].LocalAddr().String(), DatadogAddress: "unix://" + datagrams[1].LocalAddr().String(), StatsiteAddress: listener.Addr().String(),
	}}}
	c.Push(t.Context())
	firstLine := func(from io.Reader) string {
		line, err := bufio.NewReader(from).ReadString('\n')
		must.NoError(t, err)
		name, rest, _ := strings.Cut(line, ":")
		return name + strings.TrimLeft(rest, "0123456789")
	}
	must.Eq(t, "nomad.runtime.sys_bytes.n|g\n", firstLine(datagrams[0].(net.Conn)))
	must.Eq(t, "nomad.runtime.sys_bytes|g|#host:n\n", firstLine(datagrams[1].(net.Conn)))
	// The second connection shows that it comes back after statsite hangs up.
	for range 2 {
		conn, err := listener.Accept()
		must.NoError(t, err)
		must.Eq(t, "nomad.runtime.sys_bytes.n|g\n", firstLine(conn))
		conn.Close()
	}
}

func TestAReadingServesForOneInterval(t *testing.T) {
	c := &Collector{Config: &config.Config{Telemetry: config.Telemetry{CollectionInterval: time.Hour, DisableHostname: true, FilterDefault: true}}}
	first := c.Read()
	must.True(t, first == c.Read())
	must.SliceEmpty(t, first.series[0].labels)
	c.freshUntil = time.Time{}
	must.False(t, first == c.Read())
}

func BenchmarkScrape(b *testing.B) {
	for _, groups := range []int{1000, 10000} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r := reading(noon)
				r.host = "host"
				for i := range groups {
					l := labels{{"job", fmt.Sprint("job", i)}, {"task_group", "group"}, {"namespace", "default"}}
					for _, name := range []string{"queued", "starting", "running", "complete", "failed", "lost", "unknown"} {
						addGauge(r, name, i, l)
					}
				}
				r.finish()
				r.Prometheus()
			}
		})
	}
}
