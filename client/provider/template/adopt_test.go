package template

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// adopt starts the agent anew, on a running task whose files upstream wrote so long ago. The task started an hour ago.
func (w *world) adopt(age time.Duration, files map[string]string) {
	w.stopAgent()
	for name, content := range files {
		path := w.dir.Path("web/local", name)
		must.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
		must.NoError(w.t, os.WriteFile(path, []byte(content), 0o600))
		must.NoError(w.t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	w.setTask(provide.TaskView{Phase: lifecycle.Running})
	task := &handover.Task{State: api.TaskState{StartedAt: time.Now().Add(-time.Hour)}}
	must.NoError(w.t, adopt(w, &handover.Alloc{Assigned: w.alloc, Tasks: map[string]*handover.Task{"web": task}, LastSeen: time.Now()}))
	w.startAgent()
}

// The variables of a world tell no time, and nomadVarExists keeps a template from relying on it.
const ageless = `{{ if nomadVarExists "b" }}{{ end }}`

func TestAdoptedFileIsReplacedOnlyForItsData(t *testing.T) {
	for name, c := range map[string]struct{ text, same, stale string }{
		"plain":  {item("a"), "1", "0"},
		"time":   {`{{ timestamp }} ` + item("a") + ` {{ timestamp "Mon Jan 2 unix" }}`, "1999-05-06T07:08:09Z 1 Thu May 6 unix", "1999-05-06T07:08:09Z 0 Thu May 6 unix"},
		"random": {`{"a":"{{ sprig_randInt 0 999999999 }}","v":` + item("a") + `,"b":"{{ sprig_randInt 0 999999999 | sprig_toString | sha256Hex }}"}`, `{"a":"a-b-c","v":1,"b":"x"}`, `{"a":"a-b-c","v":2,"b":"x"}`},
		"env":    {`A={{ env "NOT_OURS" }}` + "\nB=" + item("a") + "\nC={{ env \"NOMAD_TASK_DIR\" }}", "A=x\nB=1\nC=/y", "A=x\nB=0\nC=/y"},
		"list":   {"# {{ timestamp }}\n" + item("a"), "# 1999\n1", "# 1999\n0\n1"},
		"words":  {"{{ timestamp }} " + item("a"), "1999 1", "1999 0 1"},
		"branch": {`{{ if eq (env "NOMAD_TASK_NAME") "web" }}` + item("a") + `{{ else }}x{{ end }}`, "1", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, specs{spec("same", ageless+c.text, "SIGHUP"), spec("stale", ageless+c.text, "SIGUSR1")}, func(t *testing.T, w *world) {
				w.adopt(2*time.Hour, map[string]string{"same": c.same, "stale": c.stale})
				must.Eq(t, "SIGUSR1", w.after(time.Hour))
				must.Eq(t, c.same, w.file("same"))
				must.NotEq(t, c.stale, w.file("stale"))
				w.stopAgent()
				w.startAgent()
				must.Eq(t, "", w.after(time.Hour))
				w.put("a", "2")
				must.Eq(t, "SIGHUP SIGUSR1", w.after(time.Hour))
			})
		})
	}
}

func TestAdoptionWithoutServers(t *testing.T) {
	env, once := spec("env", ageless+"A="+item("a"), "restart"), spec("once", item("a"), "restart")
	env.Envvars, once.Once = new(true), new(true)
	others := specs{spec("edited", "static", "restart"), spec("deleted", ageless, "restart"), spec("broken", "{{ unknown }}", "restart")}
	inWorld(t, append(others, env, once), func(t *testing.T, w *world) {
		w.edit(func() { w.down = true })
		w.adopt(2*time.Hour, map[string]string{"env": "A=1", "once": "0", "edited": "by the task", "broken": "fine"})
		must.Eq(t, "1", w.Granted("web").TemplateEnv["A"])
		must.Eq(t, "", w.after(time.Minute))
		w.stopAgent()
		w.edit(func() { w.down = false })
		w.startAgent()
		must.Eq(t, "", w.after(time.Minute))
		must.Eq(t, "0by the taskfine", w.file("once")+w.file("edited")+w.file("deleted")+w.file("broken"))
		w.put("a", "2")
		must.Eq(t, "restart", w.after(time.Minute))
	})
}

func TestUpstreamStoppedInTheSplay(t *testing.T) {
	splayed := spec("a", item("a"), "SIGHUP")
	splayed.Splay = new(time.Minute)
	inWorld(t, specs{splayed}, func(t *testing.T, w *world) {
		w.adopt(10*time.Minute, map[string]string{"a": "1"})
		must.Eq(t, "", w.after(time.Hour))
		w.adopt(time.Second, map[string]string{"a": "1"})
		must.Eq(t, "SIGHUP", w.after(time.Hour))
	})
}

func TestInheritedLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		secret := &dep.Secret{LeaseID: "db/creds/app/new", LeaseDuration: 6000, Renewable: true}
		minutes := func(like any, files string, age time.Duration) float64 {
			return inheritedLease(like, []byte(files), now.Add(-age), now).Until.Sub(now).Minutes()
		}
		test.Between(t, 75, minutes(secret, "", 10*time.Minute), 80)
		test.Between(t, 3, minutes(secret, "", 100*time.Hour), 4)
		test.Eq(t, "db/creds/app/old", inheritedLease(secret, []byte(`id="db/creds/app/old"`), now, now).ID)

		certificate := func(name string, from, to time.Duration) string {
			public, private, err := ed25519.GenerateKey(nil)
			must.NoError(t, err)
			fields := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(from), NotAfter: now.Add(to)}
			der, err := x509.CreateCertificate(rand.Reader, fields, fields, public, private)
			must.NoError(t, err)
			return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
		}
		files := certificate("other", 0, time.Minute) + certificate("app", -50*time.Minute, 50*time.Minute)
		test.Between(t, 35, minutes(dep.PemEncoded{Cert: certificate("app", 0, 100*time.Minute)}, files, 100*time.Hour), 40)
	})
}

func FuzzFits(f *testing.F) {
	f.Add("a=1999-01-02\nb=x", "a=2000-03-04\nb=x")
	f.Fuzz(func(t *testing.T, ours, other string) {
		loose := differences([]byte(ours), []byte(other), 0, splitters)
		must.Eq(t, ours == other, len(loose) == 0)
		if !strings.Contains(ours, "\n") {
			must.False(t, fits([]byte("more\n"+ours), []byte(ours), loose))
		}
	})
}
