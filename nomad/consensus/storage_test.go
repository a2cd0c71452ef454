package consensus

import (
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"
)

// Raft does this when a snapshot of its own ends just after it has installed the leader's.
func TestCompactingAnEmptyLogLeavesItUsable(t *testing.T) {
	disk, err := openStorage(t.TempDir(), hclog.NewNullLogger())
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, disk.close()) })
	for name, s := range map[string]*storage{"memory": memoryStorage(), "disk": disk} {
		t.Run(name, func(t *testing.T) {
			must.NoError(t, s.logs.DeleteRange(0, 5))
			must.NoError(t, s.logs.StoreLog(&raft.Log{Index: 11}))
			for _, end := range []func() (uint64, error){s.logs.FirstIndex, s.logs.LastIndex} {
				index, err := end()
				must.NoError(t, err)
				must.Eq(t, 11, index)
			}
		})
	}
}
