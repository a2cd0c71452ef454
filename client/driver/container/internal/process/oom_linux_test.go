package process

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestOOMOnCgroupV2(t *testing.T) {
	dir := t.TempDir()
	counters := filepath.Join(dir, "memory.events")
	must.NoError(t, os.WriteFile(counters, []byte("max 3\noom 0\noom_kill 0\noom_group_kill 0\n"), 0o644))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must.False(t, awaitOOMv2(ended, dir))

	found := make(chan bool)
	go func() { found <- awaitOOMv2(t.Context(), dir) }()
	must.NoError(t, os.WriteFile(counters, []byte("max 9\noom 1\noom_kill 1\noom_group_kill 0\n"), 0o644))
	must.True(t, <-found)
}

func TestKernelMessageNamesTheContainerThatRanOut(t *testing.T) {
	victim, other := strings.Repeat("a", fullID), strings.Repeat("b", fullID)
	message := "6,1,2,-;oom-kill:constraint=CONSTRAINT_NONE,cpuset=libpod-" + other + ",task_memcg=/libpod_parent/libpod-" + victim + ",task=sh,pid=7,uid=0\n"
	must.True(t, reportsOOMKill(message, victim))
	must.False(t, reportsOOMKill(message, other))
	must.False(t, reportsOOMKill(message, ""))
}
