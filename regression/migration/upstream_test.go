package migration

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// The servers of the source allow more than the target's, and put identities into jobs.
const generousServers = `
acl { token_max_expiration_ttl = "720h" }
consul {
  service_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
  task_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}
vault {
  enabled = true
  address = "http://127.0.0.1:1"
  default_identity {
    aud = ["vault.io"]
    ttl = "1h"
  }
}`

func webJob(c *harness.Cluster) string {
	return `variable "greeting" {}
job "web" {
  group "g" {
    scaling { max = 5 }
    update { max_parallel = 0 }
    network {
      port "http" {}
    }
    service {
      name     = "web"
      port     = "http"
      provider = "nomad"
    }
    task "main" {
      kill_signal = "SIGTERM"
      env { GREETING = var.greeting }
      template {
        data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .key }}{{ end }}"
        destination = "local/key"
      }
      ` + c.Probe(harness.Probe{Name: "web"}) + `
    }
  }
}`
}

// shopJob has much that upstream adds to when it stores a job.
const shopJob = `job "shop/front-end" {
  namespace = "team-1"
  node_pool = "gpu"
  group "g" {
    ephemeral_disk { sticky = true }
    network {
      mode = "bridge"
      port "http" { to = 80 }
    }
    service {
      name = "shop"
      port = "http"
      check {
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "1s"
      }
    }
    task "main" {
      driver = "docker"
      vault {}
      consul {}
      config {
        image = "shop"
        ports = ["http"]
        labels { zone = "${attr.platform.aws.placement.availability-zone}" }
      }
      template {
        data        = "{{ key \"shop\" }}"
        destination = "local/shop"
      }
      resources {
        memory     = 100
        memory_max = 200
      }
    }
  }
}`

func withBlock(jobText, block string) string {
	return strings.Replace(jobText, "  group ", block+"\n  group ", 1)
}

func fillWithJobs(t *testing.T, from *harness.Cluster) {
	probe := func(name, jobType string, p harness.Probe) string {
		p.Name = name
		return harness.OneTask(name, jobType, "", from.Probe(p))
	}
	// Upstream's parser reads them, without the cost of starting its CLI for each.
	for _, text := range []string{
		shopJob, idleJob("retired", 0),
		harness.OneTask("virtual", "service", "", "driver = \"qemu\"\nconfig { image_path = \"local/disk\" }"),
		harness.OneTask("everywhere", "system", "", from.Probe(harness.Probe{Name: "everywhere"})),
		probe("finished", "batch", harness.Probe{RunFor: time.Millisecond}),
		probe("finished-then-stopped", "batch", harness.Probe{RunFor: time.Millisecond}),
		probe("unfinished", "batch", harness.Probe{Gate: "finish"}),
		withBlock(probe("nightly", "batch", harness.Probe{Gate: "finish"}), "periodic {\ncrons = [\"0 0 29 2 *\"]\nprohibit_overlap = true\n}"),
		withBlock(probe("on-demand", "batch", harness.Probe{RunFor: time.Millisecond}), "parameterized {}"),
	} {
		parsed, err := from.API().Jobs().ParseHCL(strings.Replace(text, "reschedule {\n      attempts  = 0\n      unlimited = false\n    }", "", 1), false)
		must.NoError(t, err)
		value(from.API().Jobs().Register(parsed, nil))
	}
	from.MustRun("job", "run", "-detach", "-var", "greeting=hello", from.JobFile(webJob(from)))
	value(from.API().Jobs().Scale("web", "g", new(2), "", false, nil, nil))
	for version, name := range []string{"single", "double"} {
		done(from.API().Jobs().TagVersion("web", uint64(version), name, "known good", nil))
	}
	value(from.API().Jobs().PeriodicForce("nightly", nil))
	child := value(from.API().Jobs().Dispatch("on-demand", nil, nil, "", nil)).DispatchedJobID
	for _, id := range []string{"finished", "finished-then-stopped", child} {
		from.Await(id+" to finish", func() bool { return *job(from, id).Status == "dead" })
	}
	stop(from, "finished-then-stopped", "retired")
	from.AwaitAllocs(2, "web", "running")
	for _, name := range []string{"everywhere", "unfinished", "nightly"} {
		from.AwaitEvent(name, harness.Started)
	}
}

func fillWithSettings(from *harness.Cluster) {
	old := from.API()
	for i := range 5 {
		name := fmt.Sprint("team-", i)
		done(old.Namespaces().Register(&api.Namespace{Name: name, Meta: map[string]string{"owner": name}}, nil))
		putVariable(from, name, "app/db", name)
	}
	putVariable(from, "default", "nomad/jobs/web", "web")
	done(old.Namespaces().Register(&api.Namespace{Name: "default", Description: "ours"}, nil))
	done(old.NodePools().Register(&api.NodePool{Name: "gpu", Description: "big"}, nil))
	value(old.Variables().AcquireLock(&api.Variable{Path: "leader", Items: api.VariableItems{"key": password}, Lock: &api.VariableLock{TTL: "1h"}}, nil))
	value(old.Operator().SchedulerSetConfiguration(&api.SchedulerConfiguration{SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: true}, nil))
}

func fillWithACLs(t *testing.T, from *harness.Cluster) (reader, operator *api.ACLToken) {
	old := from.API()
	for _, name := range []string{"team", "deleted"} {
		done(old.ACLPolicies().Upsert(&api.ACLPolicy{Name: name, Rules: "namespace \"team-1\" {\nvariables {\npath \"*\" { capabilities = [\"read\"] }\n}\n}"}, nil))
	}
	done(old.ACLPolicies().Upsert(&api.ACLPolicy{Name: "of-web", Rules: `node { policy = "read" }`, JobACL: &api.JobACL{Namespace: "default", JobID: "web"}}, nil))
	role := value(old.ACLRoles().Create(&api.ACLRole{Name: "readers", Policies: []*api.ACLRolePolicyLink{{Name: "team"}, {Name: "deleted"}}}, nil))
	done(old.ACLPolicies().Delete("deleted", nil))
	reader = value(old.ACLTokens().Create(&api.ACLToken{Name: "ci", Type: "client", Roles: []*api.ACLTokenRoleLink{{ID: role.ID}}, ExpirationTTL: 500 * time.Hour}, nil))
	operator = value(old.ACLTokens().Create(&api.ACLToken{Name: "operator", Type: "management", Global: true}, nil))

	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must.NoError(t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	must.NoError(t, err)
	value(old.ACLAuthMethods().Create(&api.ACLAuthMethod{
		Name: "sso", Type: "JWT", TokenLocality: "local", MaxTokenTTL: time.Hour,
		Config: &api.ACLAuthMethodConfig{JWTValidationPubKeys: []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))}},
	}, nil))
	value(old.ACLBindingRules().Create(&api.ACLBindingRule{AuthMethod: "sso", BindType: "role", BindName: "readers"}, nil))
	return reader, operator
}

func TestMoveFromUpstream(t *testing.T) {
	defer failOnError(t)
	upstream := harness.Upstream(t)
	t.Parallel()
	to := harness.Start(t, harness.Layout{Combined: 1, ACLs: true})
	from := startUpstream(t, harness.Layout{ACLs: true, Binary: upstream, TLS: true, CertificatesBy: to.Binary, ServerConfig: generousServers})
	fillWithSettings(from)
	reader, operator := fillWithACLs(t, from)
	fillWithJobs(t, from)
	// An operator freezes the old cluster; the new one must not inherit that.
	frozen := value(from.API().Operator().SchedulerGetConfiguration(nil)).SchedulerConfig
	frozen.RejectJobRegistration = true
	value(from.API().Operator().SchedulerSetConfiguration(frozen, nil))

	m := newMove(t, from, to)
	m.secrets = append(m.secrets, reader.SecretID, operator.SecretID, value(from.API().Variables().Read("leader", nil)).Lock.ID)
	m.env = append(m.env, "NOMAD_SOURCE_TOKEN="+operator.SecretID)
	problems := []string{
		"refused job default/virtual: ...qemu", "lost variable default/leader: its lock", "lost auth method sso", "lost binding rule",
		"skipped job default/finished: ", "skipped job default/finished-then-stopped: ", "skipped job default/nightly/periodic-", "skipped ended runs: 1 ",
		"warning role readers: ...deleted", "warning scheduler configuration",
	}

	t.Log("check, directly over TLS")
	certificate, key := from.Certificates.Pair("cli")
	direct := []string{
		"-source-address", from.Server().URL(), "-source-ca-cert", from.Certificates.CA(), "-source-client-cert", certificate, "-source-client-key", key,
		"-source-token-file", to.File("token", "\ufeff"+operator.SecretID+"\r\n"),
	}
	m.report(2, "check", direct...).has(problems...).counts(1, "refused").counts(0, "warning job default/web").has(
		"lost job team-1/shop/front-end: ...attr.platform.aws.placement.availability-zone",
		"differs job team-1/shop/front-end: ...new keys", "differs job team-1/shop/front-end: ...ephemeral_disk", "differs job default/everywhere: ...system jobs",
		"differs version tag default/web@single")
	must.StrContains(t, m.run(1, "check", "-source-token-file", to.File("weak", reader.SecretID)).Stderr, "the source needs a management token")

	t.Log("the wrong way round")
	reverse := []string{
		"import", "-address", from.Server().URL(), "-ca-cert", from.Certificates.CA(), "-client-cert", certificate, "-client-key", key,
		"-source-address", to.Server().URL(), "-source-token-file", to.File("ours", harness.ManagementToken),
	}
	must.StrContains(t, m.run(1, reverse...).Stderr, "the target is not a Drover cluster")

	t.Log("dry run and import")
	planned := m.report(2, "import", "-dry-run")
	must.Len(t, 1, value(to.API().Namespaces().List(nil)))
	must.SliceEmpty(t, value(to.API().Jobs().List(in("*"))))
	imported := m.report(2, "import").has(problems...).counts(1, "refused").counts(7, "created job").counts(7, "created variable").counts(0, "conflict")
	must.Eq(t, planned.starting("created"), imported.starting("created"))
	imported.counts(2, "created version tag default/web@")
	for _, tag := range []string{"single", "double"} {
		copied := value(to.API().Jobs().VersionByTag("web", tag, nil))
		test.Eq(t, value(from.API().Jobs().VersionByTag("web", tag, nil)).VersionTag, copied.VersionTag)
		test.Eq(t, webJob(from), value(to.API().Jobs().Submission("web", int(*copied.Version), nil)).Source)
	}
	m.report(2, "import").counts(0, "created").counts(0, "updated").counts(0, "conflict").counts(0, "kept")

	for i := range 5 {
		name := fmt.Sprint("team-", i)
		test.Eq(t, name, value(to.API().Namespaces().Info(name, nil)).Meta["owner"])
		test.Eq(t, name, variable(to, name, "app/db"))
	}
	test.Eq(t, "ours", value(to.API().Namespaces().Info("default", nil)).Description)
	test.Eq(t, "big", value(to.API().NodePools().Info("gpu", nil)).Description)
	test.Nil(t, value(to.API().Variables().Read("leader", nil)).Lock)
	scheduler := value(to.API().Operator().SchedulerGetConfiguration(nil)).SchedulerConfig
	test.True(t, scheduler.SchedulerAlgorithm == "spread" && scheduler.MemoryOversubscriptionEnabled && !scheduler.RejectJobRegistration)
	test.Eq(t, "web", value(to.API().ACLPolicies().Info("of-web", nil)).JobACL.JobID)
	for _, token := range []*api.ACLToken{reader, operator} {
		copied := value(to.API().ACLTokens().Self(&api.QueryOptions{AuthToken: token.SecretID}))
		copied.CreateIndex, copied.ModifyIndex = token.CreateIndex, token.ModifyIndex
		token.Policies, token.Roles = append([]string(nil), token.Policies...), append([]*api.ACLTokenRoleLink(nil), token.Roles...) // empty is nil
		test.Eq(t, token, copied)
	}
	value(to.API().Variables().Read("app/db", &api.QueryOptions{Namespace: "team-1", AuthToken: reader.SecretID}))
	_, _, err := to.API().Variables().Read("app/db", &api.QueryOptions{Namespace: "team-2", AuthToken: reader.SecretID})
	test.ErrorContains(t, err, "403")

	t.Log("all is held, also through a collection")
	must.NoError(t, to.API().System().GarbageCollect())
	held := value(to.API().Jobs().List(in("*")))
	must.Len(t, 7, held)
	for _, stub := range held {
		test.True(t, stub.Stop, test.Sprint(stub.ID))
	}
	_, _, err = to.API().Jobs().Dispatch("on-demand", nil, nil, "", nil)
	test.ErrorContains(t, err, "stopped")
	m.report(2, "release", "-all").counts(4, "waiting job").has("skipped job default/retired", "skipped job default/unfinished")
	m.report(2, "release", "unfinished").has("waiting job default/unfinished")
	must.SliceEmpty(t, value(to.API().Allocations().List(in("*"))))

	unplaceableJobStaysHeld(m)

	t.Log("the cut-over")
	putVariable(from, "default", "nomad/jobs/web", "rotated")
	value(from.API().Jobs().Scale("web", "g", new(3), "", false, nil, nil))
	from.AwaitAllocs(3, "web", "running")
	stop(from, "web", "everywhere", "nightly", "on-demand")
	m.report(2, "release", "nightly").has("waiting job default/nightly: it prohibits overlap")
	from.Open("finish")
	from.Await("all to end", func() bool {
		return len(value(from.API().Allocations().List(&api.QueryOptions{Filter: `ClientStatus != "complete"`}))) == 0 &&
			len(value(from.API().Jobs().List(&api.QueryOptions{Filter: `Status != "dead" and ID != "virtual"`}))) == 0
	})
	m.report(2, "release", "unfinished").has("refused job default/unfinished: it has finished")
	m.report(0, "release", "-all").counts(4, "released").has("updated variable default/nomad/jobs/web", "warning job default/virtual: it stays behind")
	test.Eq(t, "rotated", variable(to, "default", "nomad/jobs/web"))
	to.AwaitAllocs(3, "web", "running")
	to.AwaitAllocs(1, "everywhere", "running")
	// The probes of both clusters write to the source's journal.
	for _, started := range from.AwaitEvents(6, "web", harness.Started)[3:] {
		for _, old := range from.Journal().Find("web", harness.Started)[:3] {
			test.False(t, started.Overlaps(old))
		}
	}
	for _, name := range []string{"finished", "finished-then-stopped", "unfinished", "nightly", "on-demand"} {
		test.Len(t, 1, from.Journal().Find(name, harness.Started), test.Sprint(name))
	}
	web := job(to, "web")
	test.True(t, *web.TaskGroups[0].Scaling.Enabled)
	text := value(to.API().Jobs().Submission("web", int(*web.Version), nil))
	test.Eq(t, webJob(from), text.Source)
	test.Eq(t, map[string]string{"greeting": "hello"}, text.VariableFlags)
	value(to.API().Jobs().Dispatch("on-demand", nil, nil, "", nil))
	from.AwaitEvents(2, "on-demand", harness.Started)

	t.Log("the job's own file replaces no task, and a late import changes nothing")
	plan := to.Run("job", "plan", "-var", "greeting=hello", to.JobFile(strings.Replace(webJob(from), "scaling {", "count = 3\nscaling {", 1)))
	test.Eq(t, 0, plan.Code, test.Sprint(plan))
	m.report(2, "import").counts(4, "kept job").counts(0, "created").counts(0, "updated")
	test.Eq(t, web.JobModifyIndex, job(to, "web").JobModifyIndex)

	goBackAndMoveAgain(m)
	revertToCopiedTag(m)
}
