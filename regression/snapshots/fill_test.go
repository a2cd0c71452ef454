// Package snapshots restores upstream's snapshots into Drover, and records those that unit tests read.
package snapshots

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A source is a cluster of upstream with one of everything that its release has.
type source struct {
	*harness.Cluster
	t *testing.T
	// minor is 11 for release 1.11.3.
	minor  int
	reader *api.ACLToken
	lockID string
	// written, if set, is called after each write.
	written func()
}

// serverConfig has the servers put identities into jobs.
const serverConfig = `consul {
  service_identity { aud = ["consul.io"] }
  task_identity { aud = ["consul.io"] }
}
vault {
  enabled = true
  address = "http://127.0.0.1:1"
  default_identity { aud = ["vault.io"] }
}`

const clientConfig = `client {
  node_class = "small"
  meta { rack = "r1" }
  reserved {
    cpu            = 100
    memory         = 64
    disk           = 10
    reserved_ports = "22,80-82"
  }
  host_network "inner" {
    cidr           = "127.0.0.1/32"
    reserved_ports = "53"
  }
  host_volume "static" {
    path      = "/usr"
    read_only = true
  }
}`

const sleeper = `driver = "raw_exec"
config {
  command = "/bin/sleep"
  args    = ["3600"]
}`

const webJob = `variable "greeting" {}
job "web" {
  group "g" {
    scaling {
      max = 5
      policy { cooldown = "1m" }
    }
    update {
      canary           = 1
      min_healthy_time = "10ms"
      health_check     = "task_states"
    }
    network {
      port "http" {}
      port "admin" { static = 19999 }
    }
    service {
      name     = "web"
      port     = "http"
      provider = "nomad"
      tags     = ["a"]
    }
    task "main" {
      env { GREETING = var.greeting }
      identity { file = true }
      ` + sleeper + `
    }
  }
}`

// shopJob is never placed. It sets many fields, and has much that upstream adds to.
const shopJob = `job "shop/front-end" {
  namespace = "team"
  node_pool = "gpu"
  priority  = 70
  meta { owner = "us" }
  constraint { distinct_hosts = true }
  affinity {
    attribute = "${meta.rack}"
    value     = "r1"
    weight    = -20
  }
  spread {
    attribute = "${node.datacenter}"
    weight    = 30
    target "dc1" { percent = 60 }
  }
  group "g" {
    shutdown_delay = "2s"
    ephemeral_disk { sticky = true }
    network {
      mode = "bridge"
      dns { servers = ["10.0.0.2"] }
      port "http" { to = 80 }
    }
    volume "static" {
      type      = "host"
      source    = "static"
      read_only = true
    }
    service {
      name = "shop"
      port = "http"
      check {
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "1s"
        header { Accept = ["text/plain"] }
        check_restart { limit = 3 }
      }
    }
    task "setup" {
      lifecycle { hook = "prestart" }
      driver = "exec"
      config { command = "true" }
      artifact {
        source = "https://example.com/a.tgz"
        options { checksum = "md5:00000000000000000000000000000000" }
      }
    }
    task "main" {
      driver      = "docker"
      kill_signal = "SIGINT"
      config {
        image      = "shop"
        ports      = ["http"]
        pids_limit = 100
        labels { zone = "a" }
      }
      identity {
        name = "other"
        aud  = ["example.com"]
        ttl  = "1h"
      }
      vault { role = "shop" }
      consul {}
      action "hello" { command = "true" }
      volume_mount {
        volume      = "static"
        destination = "/static"
      }
      template {
        data        = "{{ key \"shop\" }}"
        destination = "local/shop"
        wait {
          min = "1s"
          max = "2s"
        }
      }
      resources {
        memory     = 100
        memory_max = 200
      }
    }
  }
}`

// job returns a job of one task, with more HCL for the job and for its group.
func job(id, jobType, jobBlocks, group, task string) string {
	return fmt.Sprintf("job %q {\ntype = %q\n%s\ngroup \"g\" {\n%s\ntask \"main\" {\n%s\n}\n}\n}", id, jobType, jobBlocks, group, task)
}

func fill(t *testing.T, binary, moreClientConfig string) *source {
	s := start(t, binary, "", moreClientConfig)
	s.fill()
	return s
}

func start(t *testing.T, binary, moreServerConfig, moreClientConfig string) *source {
	version, err := harness.Version(t.Context(), binary)
	must.NoError(t, err)
	s := &source{t: t, Cluster: harness.Start(t, harness.Layout{Servers: 1, ACLs: true, Binary: binary, ServerConfig: serverConfig + moreServerConfig, ClientConfig: moreClientConfig})}
	_, err = fmt.Sscanf(version, "1.%d", &s.minor)
	must.NoError(t, err)
	// A client that asks before the server has its first key backs off for half a minute.
	s.Await("a root key", func() bool {
		keys, _, _ := s.API().Keyring().List(nil)
		return len(keys) > 0
	})
	return s
}

func (s *source) fill() {
	s.AddClient(clientConfig)
	s.fillSettings()
	s.fillACLs()
	s.fillJobs()
}

func (s *source) put(path string, body, answer any) {
	s.t.Helper()
	_, err := s.API().Raw().Write("/v1/"+path, body, answer, nil)
	must.NoError(s.t, err, must.Sprint(path))
	if s.written != nil {
		s.written()
	}
}

func (s *source) register(text string) {
	s.t.Helper()
	parsed, err := s.API().Jobs().ParseHCL(text, false)
	must.NoError(s.t, err)
	s.put("jobs", api.JobRegisterRequest{Job: parsed}, nil)
}

func (s *source) fillSettings() {
	s.put("node/pool/gpu", api.NodePool{Name: "gpu", Description: "big", Meta: map[string]string{"kind": "a100"}}, nil)
	s.put("namespace/team", api.Namespace{
		Name: "team", Meta: map[string]string{"owner": "us"}, Capabilities: &api.NamespaceCapabilities{DisabledTaskDrivers: []string{"raw_exec"}},
	}, nil)
	s.put("operator/scheduler/configuration", api.SchedulerConfiguration{
		SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: true, PreemptionConfig: api.PreemptionConfig{BatchSchedulerEnabled: true},
	}, nil)
	autopilot, _, err := s.API().Operator().AutopilotGetConfiguration(nil)
	must.NoError(s.t, err)
	autopilot.MaxTrailingLogs = 333
	s.put("operator/autopilot/configuration", autopilot, nil)

	s.put("var/app/db?namespace=team", api.Variable{Namespace: "team", Path: "app/db", Items: api.VariableItems{"password": "hunter2"}}, nil)
	s.put("operator/keyring/rotate", nil, nil)
	s.put("var/nomad/jobs/web", api.Variable{Path: "nomad/jobs/web", Items: api.VariableItems{"key": "for web"}}, nil)
	var locked api.Variable
	s.put("var/leader?lock-acquire", api.Variable{Path: "leader", Lock: &api.VariableLock{TTL: "1h", LockDelay: "20s"}}, &locked)
	s.lockID = locked.Lock.ID
	if s.minor >= 9 {
		s.put(fmt.Sprint("operator/keyring/rotate?publish_time=", time.Now().AddDate(50, 0, 0).UnixNano()), nil, nil)
	}
}

func (s *source) fillACLs() {
	s.put("acl/policy/team", api.ACLPolicy{Name: "team", Description: "reads", Rules: "namespace \"team\" {\nvariables {\npath \"*\" { capabilities = [\"read\"] }\n}\n}"}, nil)
	s.put("acl/policy/of-web", api.ACLPolicy{Name: "of-web", Rules: `node { policy = "read" }`, JobACL: &api.JobACL{Namespace: "default", JobID: "web"}}, nil)
	var role api.ACLRole
	s.put("acl/role", api.ACLRole{Name: "readers", Policies: []*api.ACLRolePolicyLink{{Name: "team"}}}, &role)
	s.put("acl/token", &api.ACLToken{Name: "ci", Type: "client", Roles: []*api.ACLTokenRoleLink{{ID: role.ID}}, ExpirationTTL: 20 * time.Hour}, &s.reader)
	s.put("acl/token", &api.ACLToken{Name: "direct", Type: "client", Policies: []string{"team"}, Global: true}, nil)
	s.put("acl/token/onetime", nil, nil)
}

func (s *source) awaitJob(id, status string) {
	s.Await(id+" to be "+status, func() bool {
		job, _, err := s.API().Jobs().Info(id, nil)
		return err == nil && *job.Status == status
	})
}

func (s *source) awaitDeployment(what string, done func(*api.Deployment) bool) {
	s.Await(what, func() bool {
		latest, _, _ := s.API().Jobs().LatestDeployment("web", nil)
		return latest != nil && done(latest)
	})
}

func (s *source) fillJobs() {
	const once = "restart { attempts = 0 }\nreschedule {\nattempts = 1\ninterval = \"24h\"\ndelay = \"1h\"\n}"
	s.MustRun("job", "run", "-detach", "-var", "greeting=hello", s.JobFile(webJob))
	s.register(shopJob)
	s.register(job("everywhere", "system", "", "update { max_parallel = 0 }", sleeper))
	s.register(job("finished", "batch", "", "", harness.ShellTask("true")))
	s.register(job("failed", "batch", "", once, harness.ShellTask("exit 3")))
	s.register(job("unfinished", "batch", "", "", sleeper))
	s.register(job("nightly", "batch", "periodic {\ncrons = [\"0 0 29 2 *\"]\nprohibit_overlap = true\n}", "", harness.ShellTask("true")))
	s.register(job("on-demand", "batch", "parameterized { meta_optional = [\"who\"] }", "", harness.ShellTask("true")))
	s.register(job("retired", "service", "", "update { max_parallel = 0 }", sleeper))
	s.put("job/nightly/periodic/force", nil, nil)
	launched, _, err := s.API().Jobs().PrefixList("nightly/")
	must.NoError(s.t, err)
	must.Len(s.t, 1, launched)
	var dispatched api.JobDispatchResponse
	s.put("job/on-demand/dispatch?idempotency_token=once", api.JobDispatchRequest{JobID: "on-demand", Payload: []byte("payload"), Meta: map[string]string{"who": "me"}}, &dispatched)

	s.AwaitAllocs(1, "retired", "running")
	s.MustRun("job", "stop", "-detach", "retired")
	s.awaitDeployment("the first deployment", func(d *api.Deployment) bool { return d.Status == api.DeploymentStatusSuccessful })
	if s.minor >= 9 {
		s.put("job/web/versions/golden/tag", api.TagVersionRequest{Version: 0, Description: "works"}, nil)
	}
	s.put("job/web/scale", api.ScalingRequest{Target: map[string]string{"Job": "web", "Group": "g"}, Message: "looked", Meta: map[string]any{"load": 1.5}}, nil)
	s.MustRun("job", "run", "-detach", "-var", "greeting=hi", s.JobFile(strings.Replace(webJob, "{ static = 19999 }", "{}", 1)))
	s.awaitDeployment("a healthy canary", func(d *api.Deployment) bool { return d.JobVersion == 1 && d.TaskGroups["g"].HealthyAllocs == 1 })

	for _, id := range []string{"finished", "retired", launched[0].ID, dispatched.DispatchedJobID} {
		s.awaitJob(id, "dead")
	}
	for id, status := range map[string]string{"everywhere": "running", "unfinished": "running", "failed": "failed", "retired": "complete"} {
		s.AwaitAllocs(1, id, status)
	}
	s.Await("the scheduler to have nothing left to do", func() bool {
		evals, _, err := s.API().Evaluations().List(&api.QueryOptions{Namespace: "*"})
		return err == nil && !slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusPending && e.WaitUntil.IsZero() })
	})
}
