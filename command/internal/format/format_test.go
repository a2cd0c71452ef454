package format

import (
	"math"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func TestTable(t *testing.T) {
	table := NewTable("ID|Hidden|Name|N")
	table.ShowIf(false, "Hidden")
	table.ShowIf(true, "Name")
	must.True(t, table.Empty())
	table.Row("größe", "x", "a|b", 1)
	table.Row("", "x", "c", true)
	must.Eq(t, "ID      Name  N\ngröße   a|b   1\n<none>  c     true", table.String())
	table.Blank = true
	must.Eq(t, "größe  a|b  1\n       c    true", table.Body())
}

func TestPairs(t *testing.T) {
	var p Pairs
	p.Add("ID", 7)
	p.AddIfSet("Never shown", "")
	p.Add("Class", "")
	must.Eq(t, "ID    = 7\nClass = <none>", p.String())
}

func TestTextCannotForgeLinesOrDriveTheTerminal(t *testing.T) {
	var p Pairs
	p.Add("Name", "a\nStatus = dead\x1b[2J\u009b\n")
	must.Eq(t, `Name = a\nStatus = dead\x1b[2J\u009b`, p.String())
}

func TestRelative(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Unix(1e9, 0)
	for ago, want := range map[time.Duration]string{
		0:                         "0s ago",
		65 * time.Second:          "1m5s ago",
		time.Hour + 5*time.Second: "1h5s ago",
		3665 * time.Second:        "1h1m ago",
		33*day + time.Hour:        "1mo3d ago",
		400 * day:                 "1y1mo ago",
		-7 * day:                  "7d from now",
	} {
		must.Eq(t, want, Relative(now.Add(-ago), now))
	}
	must.Eq(t, "", Relative(time.Unix(0, 0), now))
	must.Eq(t, "", Time(time.Time{}))
}

func TestBytes(t *testing.T) {
	for n, want := range map[uint64]string{
		0: "0 B", 1023: "1023 B", 1024: "1.0 KiB", 868 << 10: "868 KiB", 1750 << 10: "1.7 MiB", 10230: "10 KiB", math.MaxUint64: "16 EiB",
	} {
		must.Eq(t, want, Bytes(n))
	}
	must.Eq(t, "0 B", Megabytes(-1))
}

func TestJSON(t *testing.T) {
	text, err := JSON(struct {
		When  time.Time
		Meta  map[string]string
		Index uint64
	}{Meta: map[string]string{"b": "<&>", "a": ""}, Index: math.MaxUint64})
	must.NoError(t, err)
	must.Eq(t, `{
    "Index": 18446744073709551615,
    "Meta": {
        "a": "",
        "b": "<&>"
    },
    "When": null
}`, text)
}

func TestTemplate(t *testing.T) {
	text, err := Template(`{{slice . 0 2 | sprig_upper}} {{upper .}}`, "abc")
	must.NoError(t, err)
	must.Eq(t, "AB ABC", text)
	_, err = Template(`{{.Nope}}`, "abc")
	must.ErrorContains(t, err, "Nope")
}
