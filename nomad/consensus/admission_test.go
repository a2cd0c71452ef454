package consensus

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func (s *server) createToken(t *testing.T, id, kind string) {
	t.Helper()
	_, err := s.Submit(&model.CreateACLToken{Token: model.ACLToken{AccessorID: id, SecretID: id + "-secret", Type: kind}})()
	must.NoError(t, err)
}

// upgradeWithOneAway has a server miss the making of the secret, and returns it started again.
func (w *world) upgradeWithOneAway(meanwhile func(leader *server)) (leader, returned *server) {
	t := w.t
	dirs := map[string]string{"a": t.TempDir(), "b": t.TempDir(), "c": t.TempDir()}
	onDisk := func(c *Config) { c.Dir = dirs[c.Name] }
	w.versions["a"], w.versions["b"] = model.FirstVersion, model.FirstVersion
	servers := w.trio(withACLs, w.proving, onDisk)
	leader, away := servers[0], servers[2]
	leader.createToken(t, "admin", model.ManagementToken)
	leader.createToken(t, "user", "client")
	leader.write(t, "before")
	awaitWrite(t, "before", away)

	w.end(away, statusLeft)
	leader.awaitVoters(t, servers[:2]...)
	w.mu.Lock()
	clear(w.versions)
	w.mu.Unlock()
	awaitSealed(t, servers[:2]...)
	meanwhile(leader)
	returned = w.start(away.config.Name, 3, withACLs, w.proving, onDisk)
	must.Nil(t, returned.trust.secret.Load().Value)
	return leader, returned
}

func TestTheLastServerOfAnUpgradeReturnsByItself(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		leader, returned := w.upgradeWithOneAway(func(leader *server) { leader.write(t, "x") })
		awaitWrite(t, "x", returned)
		await(t, "three voters", func() bool { return len(leader.voters()) == 3 })
		must.Eq(t, leader.trust.secret.Load(), returned.trust.secret.Load())
	})
}

func TestOnlyAValidManagementTokenAdmitsAServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		leader, returned := w.upgradeWithOneAway(func(leader *server) {
			leader.createToken(t, "successor", model.ManagementToken)
			_, err := leader.Submit(&model.DeleteACLTokens{AccessorIDs: []string{"admin"}})()
			must.NoError(t, err)
		})
		returned.awaitWaiting(t)
		time.Sleep(stabilization)
		must.Len(t, 2, leader.Peers())
		must.Nil(t, returned.trust.secret.Load().Value)

		claims := func(token, key string) bool {
			tags := map[string]string{tagKey: "own", tagClaims: claim(leader.store.View().ACLToken(token), key)}
			return hasValidClaim(leader.Replica, Member{Tags: tags})
		}
		must.True(t, claims("successor", "own"))
		must.False(t, claims("successor", "another server's"))
		must.False(t, claims("user", "own"))
	})
}

func TestWaitingServersFormANewClusterOnlyAfterARestart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old := w.trio(withACLs, w.proving)
		var waiting, restarted []*server
		for _, name := range []string{"d", "e", "f"} {
			waiting = append(waiting, w.start(name, 3, withACLs, w.proving))
			waiting[len(waiting)-1].awaitWaiting(t)
		}
		for _, s := range old {
			w.end(s, statusFailed)
		}
		time.Sleep(stabilization)
		for _, s := range waiting {
			must.ErrorContains(t, tryToForm(s.Replica), "restart the waiting servers")
			must.SliceEmpty(t, s.Peers())
		}
		for _, s := range waiting {
			w.end(s, statusFailed)
			restarted = append(restarted, w.start(s.config.Name, 3, withACLs, w.proving))
		}
		leaderOf(t, restarted...).awaitVoters(t, restarted...)
		awaitSealed(t, restarted...)
	})
}
