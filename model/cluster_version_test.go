package model

import (
	"testing"

	"github.com/shoenig/test/must"
)

type laterPart struct {
	Old   int
	Newer bool `json:",omitzero" since:"3"`
}

type laterCommand struct {
	command
	Old    string
	New    []string `json:",omitzero" since:"2"`
	Part   *laterPart
	Parts  []laterPart
	ByName map[string]*laterPart
	Unsent *laterPart `json:"-"`
}

func TestCommandRequiresTheVersionOfItsKindAndOfEachFieldThatIsSet(t *testing.T) {
	newer := laterPart{Newer: true}
	for _, c := range []struct {
		cmd  Command
		want Requirement
	}{
		{&StopJob{Purge: true}, Requirement{1, ""}},
		{&SetClusterVersion{}, Requirement{2, "SetClusterVersion"}},
		{&laterCommand{Old: "x", Part: &laterPart{Old: 1}, ByName: map[string]*laterPart{"nil": nil}}, Requirement{1, ""}},
		{&laterCommand{Unsent: &newer}, Requirement{1, ""}},
		{&laterCommand{New: []string{}}, Requirement{2, "laterCommand.New"}},
		{&laterCommand{New: []string{"x"}, Part: &newer}, Requirement{3, "laterPart.Newer"}},
		{&laterCommand{Parts: []laterPart{{}, newer}}, Requirement{3, "laterPart.Newer"}},
		{&laterCommand{ByName: map[string]*laterPart{"a": &newer}}, Requirement{3, "laterPart.Newer"}},
	} {
		must.Eq(t, c.want, Requires(c.cmd))
	}
}
