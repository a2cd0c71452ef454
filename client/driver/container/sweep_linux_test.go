package container

import (
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/regression/harness"
)

func TestWhatIsLeftHalfMadeOrUnusedGoes(t *testing.T) {
	t.Parallel()
	const infra = "localhost/infra:1"
	engine, dir, ctx := harness.Docker(t), t.TempDir(), drivertest.Context(t)
	engine.Import(infra, harness.ImageConfig{"Cmd": []string{"/bin/sleep", "3600"}})
	eager := func(p *plugin.Config) { p.InfraImage, p.Dangling.Grace, p.ImageDelay = infra, 0, 10*time.Millisecond }
	d, stop := openDriver(t, engine, dir, eager)
	r := &rig{t, d, drivertest.NewTask(t)}
	network, err := d.(*Docker).CreateNetwork(ctx, r.task.ID.AllocID, "")
	must.NoError(t, err)
	_, err = r.prepare("exec sleep 300", nil)
	must.NoError(t, err)
	// As if the answer to the creation had been lost.
	r.core().tasks.find(r.task.ID).note(func(r *record) { r.Container = "" })
	stop()

	r.Driver, _ = openDriver(t, engine, dir, eager)
	r.core().sweepContainers(r.core().engines[plugin.DefaultSocket])
	r.start("exec sleep 300", nil)
	must.Len(t, 2, engine.Containers())
	same, err := r.Driver.(*Docker).CreateNetwork(ctx, r.task.ID.AllocID, "")
	must.NoError(t, err)
	must.Eq(t, network, same)
	r.destroy()
	must.NoError(t, r.Driver.(*Docker).DestroyNetwork(ctx, r.task.ID.AllocID))
	must.SliceEmpty(t, engine.Containers())

	first := harness.NewRegistry(t, "").Image("tagged")
	tags := []string{first, first[:strings.LastIndex(first, ":")] + ":other"}
	var users []*rig
	for _, tag := range tags {
		user := rigOn(t, r.Driver, drivertest.NewTask(t))
		_, err := user.prepare("true", keys{"image": tag})
		must.NoError(t, err)
		users = append(users, user)
	}
	must.MapLen(t, 1, r.core().images.fetched)
	for _, user := range users {
		must.True(t, engine.HasImage(tags[0]) && engine.HasImage(tags[1]))
		user.destroy()
	}
	drivertest.Eventually(t, "both tags to go", func() bool { return !engine.HasImage(tags[0]) && !engine.HasImage(tags[1]) })
}
