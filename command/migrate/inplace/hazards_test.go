package inplace

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/migrate/transfer"
)

func TestHazards(t *testing.T) {
	template := func(mode, text string) *api.TaskGroup {
		return &api.TaskGroup{Tasks: []*api.Task{{Templates: []*api.Template{{ChangeMode: &mode, EmbeddedTmpl: &text}}}}}
	}
	plugins := func(ids ...string) *api.TaskGroup {
		group := new(api.TaskGroup)
		for _, id := range ids {
			group.Tasks = append(group.Tasks, &api.Task{CSIPluginConfig: &api.TaskCSIPluginConfig{ID: id}})
		}
		return group
	}
	services := template("signal", `{{ range nomadService "db" }}{{ end }}`)
	for _, each := range []struct {
		group   *api.TaskGroup
		verdict transfer.Verdict
		text    string
	}{
		{&api.TaskGroup{Disconnect: &api.DisconnectStrategy{StopOnClientAfter: new(time.Minute)}}, transfer.Warning, "within 1m0s"},
		{services, transfer.Warning, "together"},
		{template("restart", `{{ with secret "database/creds/web" }}{{ end }}`), transfer.Warning, "dynamic secret"},
		{plugins("a", "b"), transfer.Refused, "two CSI plugins"},
		{plugins("a/b"), transfer.Refused, "ID"},
	} {
		found := hazardsOf(each.group, true)
		must.Len(t, 1, found, must.Sprint(each.text))
		test.Eq(t, each.verdict, found[0].verdict)
		test.StrContains(t, found[0].text, each.text)
	}
	for _, harmless := range []*api.TaskGroup{
		services, plugins("a"), template("noop", `{{ with secret "database/creds/web" }}{{ end }}`), template("restart", `{{ with secret "kv/data/web" }}{{ end }}`),
	} {
		test.SliceEmpty(t, hazardsOf(harmless, false))
	}
}
