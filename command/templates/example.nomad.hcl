# A job says what should run, and the cluster keeps it so. Try this one:
#
#   nomad agent -dev                  (in another terminal)
#   nomad job run example.nomad.hcl
#   nomad alloc logs -f -job example
#   nomad job stop example

# Set a variable with -var greeting=Hi, with -var-file, or with NOMAD_VAR_greeting.
variable "greeting" {
  type    = string
  default = "Hello"
}

job "example" {
  # A service runs until it is stopped, and a batch job until it is done.
  # The types system and sysbatch do the same on every node.
  type = "service"

  # Constraints narrow down the nodes that the job may use.
  constraint {
    attribute = "${attr.kernel.name}"
    operator  = "!="
    value     = "windows"
  }

  # A new version replaces one allocation at a time. Each has to stay up for
  # min_healthy_time before the next is touched.
  update {
    max_parallel     = 1
    min_healthy_time = "2s"
    auto_revert      = true
  }

  # The tasks of a group share a node. One running copy of a group is an allocation.
  group "clock" {
    count = 1

    # Each allocation gets a free port, which its tasks find in NOMAD_PORT_http.
    # Add "static = 8080" to ask for a certain one.
    network {
      port "http" {}
    }

    # A task that exits is restarted in place. When the attempts are used up,
    # the allocation fails and another is placed.
    restart {
      attempts = 2
      interval = "10m"
      delay    = "5s"
      mode     = "fail"
    }

    task "clock" {
      # raw_exec starts a program with no isolation. A dev agent allows it;
      # other agents need it enabled in their configuration.
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          trap exit INT TERM
          echo "$GREETING from $NOMAD_ALLOC_NAME, which holds port $NOMAD_PORT_http"
          while :; do date; sleep 5 & wait; done
        SCRIPT
        ]
      }

      env {
        GREETING = var.greeting
      }

      # What the scheduler sets aside on the node, in MHz and MiB.
      resources {
        cpu    = 50
        memory = 32
      }

      # How long the task has to exit after its signal, before it is killed.
      kill_timeout = "5s"
    }
  }
}
