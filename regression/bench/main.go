// Command bench is make bench. It measures Drover and upstream in one run, on
// the same configuration and jobs, and prints medians and their ratios.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/drover/drover/regression/harness"
)

type contender struct{ name, binary string }

// row holds one measure's samples for each contender, by name.
type row struct {
	measure
	samples map[string][]float64
}

const (
	drover   = "Drover"
	upstream = "upstream"
)

func main() {
	harness.Isolate(func() int {
		if err := run(); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			return 1
		}
		return 0
	})
}

func run() error {
	droverPath := flag.String("drover", "", "`path` of Drover's binary")
	upstreamPath := flag.String("upstream", "", "`path` of upstream's binary")
	names := flag.String("measures", strings.Join(measureNames(), ","), "comma-separated `names` of the measures to take")
	rounds := flag.Int("rounds", 3, "rounds of each measure, each on a fresh cluster")
	var scale scaleOptions
	flag.IntVar(&scale.nodes, "nodes", 0, "measure Drover alone instead, with this `number` of simulated clients and with a tenth of it")
	flag.DurationVar(&scale.startDelay, "start-delay", 30*time.Second, "with -nodes, how long a task takes to start, and then to be healthy")
	flag.StringVar(&scale.memoryLimit, "memory-limit", "1700MiB", "with -nodes, the server's GOMEMLIMIT, or off")
	flag.StringVar(&scale.profiles, "profiles", "", "with -nodes, save the server's profiles in this `directory`")
	flag.Parse()

	contenders := slices.DeleteFunc([]contender{{drover, *droverPath}, {upstream, *upstreamPath}},
		func(c contender) bool { return c.binary == "" })
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case len(contenders) == 0:
		return fmt.Errorf("name a binary with -drover or -upstream")
	case *rounds < 1:
		return fmt.Errorf("-rounds must be at least 1")
	case scale.nodes != 0 && (scale.nodes < minNodes || *droverPath == ""):
		return fmt.Errorf("-nodes must be at least %d, and needs -drover", minNodes)
	case scale.nodes != 0:
		defer fmt.Printf("\n%s\n", hardware())
		return measureScale(os.Stdout, *droverPath, scale)
	}
	rows, err := selectRows(*names)
	if err != nil {
		return err
	}
	for _, r := range rows {
		if err := r.fill(contenders, *rounds); err != nil {
			return err
		}
	}
	printTable(os.Stdout, rows)
	fmt.Printf("\nMedians of %d round(s). %s\n", *rounds, hardware())
	return nil
}

func selectRows(names string) ([]row, error) {
	var rows []row
	for name := range strings.SplitSeq(names, ",") {
		i := slices.Index(measureNames(), strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("no measure is called %q; there are %s", name, strings.Join(measureNames(), ", "))
		}
		rows = append(rows, row{measures[i], map[string][]float64{}})
	}
	return rows, nil
}

// fill takes turns, so that a change in the machine's load meets both alike.
func (r row) fill(contenders []contender, rounds int) error {
	for i := range rounds {
		for _, c := range contenders {
			var value float64
			if err := play(c.binary, func(round *round) { value = r.take(round) }); err != nil {
				return fmt.Errorf("%s on %s: %w", r.name, c.name, err)
			}
			r.samples[c.name] = append(r.samples[c.name], value)
			fmt.Fprintf(os.Stderr, "%s, round %d, %s: %s\n", r.name, i+1, c.name, r.format(value))
		}
	}
	return nil
}

func printTable(w io.Writer, rows []row) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "\nMeasure\t%s\t%s\tRatio\tTarget\n", drover, upstream)
	for _, r := range rows {
		ratio, verdict := "-", ""
		// Noise can push a small difference in memory to zero or below, which has no ratio.
		if ours, theirs := r.samples[drover], r.samples[upstream]; len(ours) > 0 && len(theirs) > 0 && median(ours) > 0 {
			times := median(theirs) / median(ours)
			ratio, verdict = fmt.Sprintf("%.1fx", times), " met"
			if times < r.target {
				verdict = " MISSED"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%gx%s\n", r.title, r.cell(drover), r.cell(upstream), ratio, r.target, verdict)
	}
}

func (r row) cell(contender string) string {
	if len(r.samples[contender]) == 0 {
		return "-"
	}
	return r.format(median(r.samples[contender]))
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func hardware() string {
	var kib float64
	_, _ = fmt.Sscan(procValue("/proc/meminfo", "MemTotal"), &kib)
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	user := "an ordinary user"
	if os.Geteuid() == 0 {
		user = "root"
	}
	return fmt.Sprintf("%d cores (%s, %s), %.0f GiB, Linux %s, as %s.", runtime.NumCPU(),
		procValue("/proc/cpuinfo", "model name"), runtime.GOARCH, kib/(1<<20), strings.TrimSpace(string(kernel)), user)
}

func procValue(path, key string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}
