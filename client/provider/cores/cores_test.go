package cores

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
)

func TestShare(t *testing.T) {
	type list = []uint16
	host := list{0, 1, 2, 3}
	must.Eq(t, driver.SharedCores{Cores: host}, share(host, host, nil, nil))
	must.Eq(t, driver.SharedCores{Cores: list{3}, Limited: true}, share(host, list{1, 2, 3, 9}, list{1}, list{2}))
	// With every core taken, tasks still keep off the host's.
	must.Eq(t, driver.SharedCores{Cores: list{1, 2, 3}, Limited: true}, share(host, host, list{0}, list{1, 2, 3}))
	must.Eq(t, driver.SharedCores{Cores: host}, share(host, list{8, 9}, nil, nil))
}
