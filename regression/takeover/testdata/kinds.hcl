job "plain" {
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
job "rich" {
  datacenters = ["dc1", "dc2"]
  priority    = 70
  meta { owner = "a" }
  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }
  affinity {
    attribute = "${node.datacenter}"
    value     = "dc1"
  }
  spread {
    attribute = "${node.datacenter}"
    target "dc1" { percent = 60 }
  }
  update {
    max_parallel = 2
    canary       = 1
    auto_revert  = true
  }
  migrate { max_parallel = 2 }
  reschedule { delay = "10s" }
  group "g" {
    count          = 2
    shutdown_delay = "1s"
    constraint { distinct_hosts = true }
    scaling {
      min = 1
      max = 5
      policy {
        cooldown = "1m"
        check "c" { target = 70 }
      }
    }
    ephemeral_disk {
      migrate = true
      size    = 200
    }
    restart { attempts = 5 }
    network {
      port "http" {}
      port "fixed" {
        static = 8080
        to     = 80
      }
      dns { servers = ["127.0.0.1"] }
    }
    volume "host" {
      type   = "host"
      source = "shared"
    }
    volume "csi" {
      type            = "csi"
      source          = "disk"
      per_alloc       = false
      access_mode     = "multi-node-multi-writer"
      attachment_mode = "file-system"
      mount_options { fs_type = "ext4" }
    }
    task "init" {
      driver = "exec"
      lifecycle { hook = "prestart" }
      config {
        command = "/bin/true"
        args    = ["a", 1]
      }
      artifact {
        source = "http://127.0.0.1/a.tgz"
        options { archive = false }
      }
      artifact {
        source      = "http://127.0.0.1/b"
        mode        = "file"
        destination = "local/b"
      }
      logs { disabled = true }
    }
    task "t" {
      driver       = "docker"
      leader       = true
      user         = "nobody"
      kill_timeout = "20s"
      kill_signal  = "SIGTERM"
      config {
        image      = "web:1"
        ports      = ["http"]
        pids_limit = 100
        args       = []
        labels { a = "b" }
        ulimit     = { nofile = "1024" }
        mount {
          type   = "tmpfs"
          target = "/t"
          tmpfs_options { size = 100000 }
        }
      }
      env { A = 1 }
      meta { b = "c" }
      resources {
        cpu        = 200
        memory     = 128
        memory_max = 256
      }
      volume_mount {
        volume      = "host"
        destination = "/h"
      }
      volume_mount {
        volume      = "csi"
        destination = "/c"
        read_only   = true
      }
      template {
        data          = "{{ with nomadVar \"nomad/jobs/rich\" }}{{ .a }}{{ end }}"
        destination   = "secrets/a"
        change_mode   = "signal"
        change_signal = "sighup"
        wait {
          min = "1s"
          max = "5s"
        }
      }
      template {
        data        = "A=b"
        destination = "local/env"
        env         = true
        change_mode = "script"
        change_script { command = "/bin/true" }
      }
      identity {
        env  = true
        file = true
      }
      identity {
        name          = "other"
        aud           = ["x"]
        ttl           = "1h"
        file          = true
        change_mode   = "signal"
        change_signal = "sigusr1"
      }
      action "look" { command = "/bin/ls" }
    }
    task "cores" {
      driver = "java"
      config { jar_path = "local/a.jar" }
      resources { cores = 1 }
    }
  }
}
job "native" {
  group "g" {
    network {
      mode     = "bridge"
      hostname = "h"
      port "http" { to = 80 }
    }
    service {
      provider = "nomad"
      port     = "http"
      tags     = ["a"]
      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "1s"
        check_restart { limit = 3 }
      }
    }
    task "t" {
      driver = "podman"
      config { image = "web:1" }
      service {
        provider = "nomad"
        name     = "${JOB}-t"
      }
    }
  }
  group "cni" {
    network { mode = "cni/own" }
    task "t" {
      driver = "exec"
      config { command = "/bin/true" }
    }
  }
}
job "consul" {
  group "services" {
    network {
      port "http" {}
    }
    service {
      name = "web"
      port = "http"
      meta { a = "b" }
      check {
        type     = "tcp"
        interval = "5s"
        timeout  = "1s"
      }
    }
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      service {
        port = "http"
        check {
          type     = "script"
          command  = "/bin/true"
          interval = "5s"
          timeout  = "1s"
        }
      }
      template {
        data        = "{{ key \"a\" }}"
        destination = "local/a"
      }
    }
  }
  group "block" {
    consul {}
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
    task "own" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      consul {}
      identity {
        name = "consul_default"
        aud  = ["consul.io"]
        ttl  = "1h"
      }
      service {
        name = "own"
        identity {
          aud = ["consul.io"]
          ttl = "2h"
        }
      }
    }
  }
}
job "vault" {
  group "g" {
    task "implied" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      vault {}
      consul {}
      identity {
        name = "other"
        aud  = ["x"]
      }
      template {
        data        = "{{ with secret \"a\" }}{{ end }}"
        destination = "secrets/a"
      }
    }
    task "own" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      vault {
        role          = "r"
        change_mode   = "signal"
        change_signal = "SIGUSR2"
      }
      identity {
        name = "vault_default"
        aud  = ["vault.io"]
        ttl  = "1h"
      }
    }
  }
}
job "system" {
  type = "system"
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      csi_plugin {
        id   = "p"
        type = "node"
      }
    }
  }
}
job "system-update" {
  type = "system"
  update {
    max_parallel = 2
    stagger      = "5s"
  }
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
job "batch" {
  type = "batch"
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      resources {
        network {
          port "old" {}
        }
      }
    }
  }
}
job "sysbatch" {
  type = "sysbatch"
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
job "periodic" {
  type = "batch"
  periodic {
    crons            = ["0 0 1 1 *"]
    prohibit_overlap = true
  }
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
job "parameterized" {
  type = "batch"
  parameterized { meta_required = ["a"] }
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      dispatch_payload { file = "in" }
    }
  }
}
