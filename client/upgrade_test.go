package client

import (
	"bytes"
	"context"
	"strconv"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/csi"
	"github.com/drover/drover/client/provider/network"
	"github.com/drover/drover/client/provider/vault"
	"github.com/drover/drover/client/store"
)

// restartWith restarts the client with one provider for each ID.
func (c *cluster) restartWith(build func(id string) func(provide.Alloc) *provide.Provision, ids ...string) {
	c.config.Providers = func(*provide.Node) (all []*provide.Provider, _ error) {
		for _, id := range ids {
			all = append(all, &provide.Provider{ID: id, Title: "the " + id, For: build(id)})
		}
		return all, nil
	}
	c.restart()
}

func (d *diary) resource(id string) func(provide.Alloc) *provide.Provision {
	return func(provide.Alloc) *provide.Provision {
		return &provide.Provision{
			Acquire: func(context.Context) error { return d.note("acquire " + id) },
			Release: func(context.Context) error { return d.note("release " + id) },
		}
	}
}

// downgrade shuts the client down, and leaves its store as release 0.1.0 would have.
func (c *cluster) downgrade(titles map[string]string) {
	c.client.Shutdown()
	s, err := store.Open(c.config.StateDir, false)
	must.NoError(c.t, err)
	for _, table := range []store.Table{store.Progress, store.Provisions} {
		records, err := s.Read(table)
		must.NoError(c.t, err)
		for key, record := range records {
			old := record
			for id, title := range titles {
				old = bytes.ReplaceAll(old, []byte(strconv.Quote(id)), []byte(strconv.Quote(title)))
			}
			must.NotEq(c.t, record, old)
			must.NoError(c.t, s.Write(store.Change{Table: table, Key: key, Value: old}))
		}
	}
	must.NoError(c.t, s.Write(store.Change{Table: store.Node, Key: "format", Value: []byte("1")}))
	must.NoError(c.t, s.Close())
}

func TestUpgradeAcquiresNothingTwiceAndReleasesAll(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		var d diary
		var latest provide.Alloc
		c.restartWith(func(id string) func(provide.Alloc) *provide.Provision {
			return func(alloc provide.Alloc) *provide.Provision {
				latest = alloc
				return d.resource(id)(alloc)
			}
		}, network.ID, csi.VolumesID, csi.PluginsID, vault.ID)
		c.put(service("x"))
		pass(sec)
		must.Len(t, 4, d.take())
		must.NoError(t, latest.Save(network.ID, "attached"))

		c.downgrade(map[string]string{
			"directory": "its directory", network.ID: "its network", vault.ID: "its Vault tokens",
			csi.VolumesID: "its CSI volumes", csi.PluginsID: "its CSI plugins",
		})
		c.start()
		pass(10 * sec)
		must.SliceEmpty(t, d.take())
		must.Len(t, 1, c.driver.Calls("Start"))
		var record string
		_, err := latest.Load(network.ID, &record)
		must.NoError(t, err)
		must.Eq(t, "attached", record)

		c.stop("x")
		pass(0)
		must.Eq(t, []string{"release vault", "release csi-plugins", "release csi-volumes", "release network"}, d.take())
		must.True(t, c.seen("x").Released)
	})
}

// A later release may add a provider anywhere in the list.
func TestNextResourceIsTheFirstNotHeld(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		var d diary
		c.restartWith(func(id string) func(provide.Alloc) *provide.Provision {
			if id != "c" {
				return d.resource(id)
			}
			return func(provide.Alloc) *provide.Provision {
				return &provide.Provision{Acquire: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}
			}
		}, "b", "c")
		c.put(service("x"))
		pass(sec)
		must.Eq(t, "the c to be ready", c.seen("x").WaitingFor)
		must.Eq(t, []string{"acquire b"}, d.take())

		c.restartWith(d.resource, "a", "b", "c")
		pass(sec)
		must.Eq(t, []string{"acquire c", "acquire a"}, d.take())

		// An allocation whose tasks have begun makes do with what it has.
		c.restartWith(d.resource, "new", "a", "b", "c")
		pass(sec)
		c.stop("x")
		pass(0)
		must.Eq(t, []string{"release a", "release c", "release b"}, d.take())
	})
}
