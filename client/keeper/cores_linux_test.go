package keeper_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestCoresOnOtherHosts(t *testing.T) {
	t.Parallel()
	keepertest.OnOtherHosts(t, "^TestSharedCores")
}

func allowedCores(t *testing.T, pid int) string {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must.NoError(t, err)
	return regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindStringSubmatch(string(status))[1]
}

func TestSharedCores(t *testing.T) {
	cores, n := keepertest.TwoCores(t), newNode(t)
	share := func(shared driver.SharedCores, wanted string) {
		t.Helper()
		n.client.CorePool().Set(shared)
		must.NoError(t, n.client.CorePool().Move(n.ctx))
		for _, pid := range n.sleeper.PIDs() {
			must.Eq(t, wanted, allowedCores(t, pid))
		}
	}
	n.open()
	n.client.CorePool().Set(driver.SharedCores{Cores: cores[:1], Limited: true})
	n.start(n.sleeper.Daemons() + "wait")
	n.sleeper.Await(t, 3)
	must.Eq(t, fmt.Sprint(cores[0]), allowedCores(t, n.sleeper.PIDs()[0]))
	var seen strings.Builder
	_, err := n.client.Exec(n.ctx, n.task.ID, &driver.Command{Args: []string{"grep", "Cpus_allowed_list", "/proc/self/status"}, Stdout: &seen})
	must.NoError(t, err)
	must.Eq(t, fmt.Sprintf("Cpus_allowed_list:\t%d\n", cores[0]), seen.String())

	n.crash()
	n.open()
	share(driver.SharedCores{Cores: cores[1:], Limited: true}, fmt.Sprint(cores[1]))
	share(driver.SharedCores{}, allowedCores(t, os.Getpid()))
}
