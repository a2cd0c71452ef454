package around

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestNetworkThatWasHalfMadeAtAPowerCutIsMadeAgain(t *testing.T) {
	t.Parallel()
	config, dir := bridged(t, 41), t.TempDir()
	// The first port mapping never ends, by when the namespace has its address.
	must.NoError(t, os.WriteFile(filepath.Join(dir, "portmap"), []byte(`#!/bin/sh
		if [ "$CNI_COMMAND" = ADD ] && mkdir `+dir+`/begun 2>/dev/null; then exec sleep 1000; fi
		exec /usr/lib/cni/portmap`), 0o755))
	c := harness.Start(t, harness.Layout{Combined: 1, Config: config + fmt.Sprintf("client { cni_path = %q }", dir+":/usr/lib/cni")})
	port := harness.Port()
	c.Submit(harness.OneTask("web", "service", mapped("bridge", port, ""), harness.ShellTask(serve)))
	c.Await("the port mapping to begin", func() bool {
		_, err := os.Stat(filepath.Join(dir, "begun"))
		return err == nil
	})
	c.Server().PowerOff()
	c.Server().Start()
	alloc := running(t, c, "web")
	c.Await("the mapped port", func() bool { return page(port) == alloc.ID })
	c.MustRun("job", "stop", "web")
	mustBeGone(t, alloc, port)
}
