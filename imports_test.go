package drover_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

const module = "github.com/drover/drover/"

var inputOutput = []string{"os", "net/http", "syscall", "crypto/rand", "golang.org/x/sys"}

// A name stands for a package and all below it. Tests may import anything.
var importRules = []struct {
	in, never, except []string
	because           string
}{
	{
		in: []string{"nomad", "client", "scheduler"}, never: []string{"command", "regression"},
		because: "imports run one way",
	},
	{
		in: []string{"nomad", "scheduler"}, never: []string{"client"},
		because: "the server knows clients only by their messages",
	},
	{
		in: []string{"client"}, never: []string{"nomad", "scheduler"}, except: []string{"nomad/conns", "nomad/model", "nomad/rpc"},
		because: "a client knows the servers only by their messages",
	},
	{
		in: []string{"nomad/model", "scheduler"}, never: []string{"nomad"}, except: []string{"nomad/model"},
		because: "the model is the bottom layer, and the scheduler reads state through an interface",
	},
	{
		in: []string{"nomad/model", "nomad/admit", "nomad/control", "nomad/state", "scheduler", "client/lifecycle"}, never: inputOutput,
		because: "pure packages do no I/O and get time, IDs and randomness as arguments",
	},
	{
		in: []string{"regression"}, never: []string{"nomad", "client", "command", "scheduler"},
		except:  []string{"nomad/model", "nomad/rpc"},
		because: "black-box tests must work on any nomad binary; only simulated clients speak its protocol",
	},
	{
		in: []string{""}, never: []string{"github.com/hashicorp/nomad"}, except: []string{"github.com/hashicorp/nomad/api"},
		because: "upstream's main module is not open source",
	},
}

func within(name string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return root == "" || name == root || strings.HasPrefix(name, root+"/")
	})
}

func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	must.NoError(t, filepath.WalkDir(".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		checked++
		for _, spec := range parsed.Imports {
			imported := strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module)
			for _, rule := range importRules {
				broken := within(path.Dir(filepath.ToSlash(file)), rule.in) && within(imported, rule.never) && !within(imported, rule.except)
				test.False(t, broken, test.Sprintf("%s may not import %s: %s", file, imported, rule.because))
			}
		}
		return nil
	}))
	must.Positive(t, checked)
}
