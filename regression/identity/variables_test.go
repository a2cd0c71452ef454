package identity

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestCheckAndSetLetsOneWriterWin(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	vars := c.API().Variables()
	var writers sync.WaitGroup
	var winners atomic.Int32
	for range 8 {
		writers.Go(func() {
			_, _, err := vars.CheckedCreate(&api.Variable{Path: "a", Items: api.VariableItems{"k": "first"}}, nil)
			if conflict, lost := errors.AsType[api.ErrCASConflict](err); lost {
				test.Eq(t, "first", conflict.Conflict.Items["k"])
			} else if err == nil {
				winners.Add(1)
			} else {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	must.Eq(t, 1, winners.Load())
	must.Len(t, 1, keysIn(t, c, api.RootKeyStateActive))
	must.SliceEmpty(t, keysIn(t, c, api.RootKeyStateInactive))

	mustFail(t, c.Run("var", "put", "a", "k=second"), "Check-and-Set conflict")
	mustFail(t, c.Run("var", "purge", "-check-index=1", "a"), "Check-and-Set conflict")
	c.MustRun("var", "put", "-force", "a", "k=second")
	must.Eq(t, "second", c.MustRun("var", "get", "-item=k", "a").Stdout)
	c.MustRun("var", "purge", "a")
	mustFail(t, c.Run("var", "get", "a"), "Variable not found")
}

func TestABlockingReadWakesOnlyForItsVariable(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	first := put(t, c, "watched", "1")
	woke := make(chan *api.Variable, 1)
	go func() {
		v, _, err := c.API().Variables().Read("watched", &api.QueryOptions{WaitIndex: first.ModifyIndex})
		test.NoError(t, err)
		woke <- v
	}()
	put(t, c, "other", "1")
	old := keysIn(t, c, api.RootKeyStateActive)[0]
	c.MustRun("operator", "root", "keyring", "rotate", "-now", "-full")
	awaitKey(t, c, old, api.RootKeyStateInactive)
	second := put(t, c, "watched", "2")
	must.Eq(t, second, <-woke)
}

func TestVariablesAreListedFoundAndLimited(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	for _, path := range []string{"app/db", "app/web", "nomad/jobs/web"} {
		put(t, c, path, "x")
	}
	c.MustRun("namespace", "apply", "team")
	c.MustRun("var", "put", "-namespace=team", "app/db", "k=theirs")
	list := func(args ...string) harness.Result {
		return c.MustRun(append([]string{"var", "list", "-out=terse"}, args...)...)
	}
	must.Eq(t, "app/db\napp/web\n", list("app").Stdout)
	must.Eq(t, "default  app/db\nteam     app/db\n", list("-namespace=*", `-filter=Path == "app/db"`).Stdout)
	must.Eq(t, "Next page token: default.nomad/jobs/web\n", list("-per-page=2").Stderr)
	must.Eq(t, "nomad/jobs/web\n", list("-per-page=2", "-page-token=default.nomad/jobs/web").Stdout)

	byPrefix, _, err := c.API().Search().PrefixSearch("app/w", contexts.Variables, nil)
	must.NoError(t, err)
	must.Eq(t, []string{"app/web"}, byPrefix.Matches[contexts.Variables])
	fuzzy, _, err := c.API().Search().FuzzySearch("jobs", contexts.Variables, nil)
	must.NoError(t, err)
	must.Eq(t, []api.FuzzyMatch{{ID: "nomad/jobs/web", Scope: []string{"default", "nomad/jobs/web"}}}, fuzzy.Matches[contexts.Variables])

	mustFail(t, c.Run("namespace", "delete", "team"), "has variables")
	mustFail(t, c.Run("var", "put", "nomad/other", "k=v"), "is reserved")
	mustFail(t, c.Run("var", "put", strings.Repeat("p", 129), "k=v"), "invalid path")
	mustFail(t, c.Run("var", "put", "big", "k="+strings.Repeat("v", 64<<10)), "64KiB")
	mustFail(t, c.Run("var", "put", "binary", "k=@"+c.File("binary", "\xff\x00")), "not UTF-8")
	c.MustRun("var", "put", "big", "k="+strings.Repeat("v", 64<<10-1))
}

func TestWhatVarGetPrintsVarPutReads(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	items := api.VariableItems{"a.b": `"${x"\`, "A.B": "line\r\nnext\t\x01é😀", "true": "007", "1": "$${y} %{z}", "empty": ""}
	_, _, err := c.API().Variables().Create(&api.Variable{Path: "odd", Items: items}, nil)
	must.NoError(t, err)
	for _, form := range []string{"hcl", "json"} {
		printed := c.MustRun("var", "get", "-out="+form, "odd").Stdout
		file := c.File("odd."+form, "\ufeff"+strings.ReplaceAll(printed, "\n", "\r\n"))
		c.MustRun("var", "put", "@"+file)
		stored, _, err := c.API().Variables().Read("odd", nil)
		must.NoError(t, err)
		must.Eq(t, items, stored.Items)
		mustFail(t, c.Run("var", "put", "@"+file), "Check-and-Set conflict")

		c.MustRun("var", "init", "-out="+form)
		c.MustRun("var", "put", form, "@spec.nv."+form, "key1=mine")
		must.Eq(t, "mine value 2\n", c.MustRun("var", "get", "-out=go-template", "-template={{.Items.key1}} {{.Items.key2}}", form).Stdout)
	}
	must.Zero(t, c.Server().Invoke(harness.Invocation{Args: []string{"var", "put", "piped", "k=-"}, Stdin: "a\r\n"}).Wait().Code)
	must.Eq(t, "a\r\n", c.MustRun("var", "get", "-item=k", "piped").Stdout)
}

func TestUpstreamsCLIWorksWithVariables(t *testing.T) {
	t.Parallel()
	upstream := harness.Upstream(t)
	c := harness.Dev(t)
	c.Binary = upstream
	c.MustRun("var", "put", "a/b", "k=v")
	mustFail(t, c.Run("var", "put", "a/b", "k=w"), "server-side index")
	must.Eq(t, "held\n", c.MustRun("var", "lock", "a/b", "echo held").Stdout)
	must.Eq(t, "v", c.MustRun("var", "get", "-item=k", "a/b").Stdout)
	must.Eq(t, "a/b\n", c.MustRun("var", "list", "-out=terse").Stdout)
	c.MustRun("var", "purge", "a/b")
}
