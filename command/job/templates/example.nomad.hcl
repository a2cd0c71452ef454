# A job says what should run, and the cluster keeps it so. Try this one,
# on a machine with Docker:
#
#   nomad agent -dev                  (in another terminal)
#   nomad job run example.nomad.hcl
#   nomad alloc logs -f -job example
#   nomad job stop example

# Set a variable with -var image=redis:8, with -var-file, or with NOMAD_VAR_image.
variable "image" {
  type    = string
  default = "redis:7"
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
  group "cache" {
    count = 1

    # Each allocation gets a free port of its node, which leads to port 6379 of
    # the container. Add "static = 6379" to ask for a certain one.
    network {
      port "db" {
        to = 6379
      }
    }

    # "nomad service info redis-cache" shows the address to connect to.
    service {
      name     = "redis-cache"
      port     = "db"
      provider = "nomad"
    }

    # A task that exits is restarted in place. When the attempts are used up,
    # the allocation fails and another is placed.
    restart {
      attempts = 2
      interval = "10m"
      delay    = "5s"
      mode     = "fail"
    }

    task "redis" {
      # The other drivers are podman, exec, java and raw_exec.
      driver = "docker"

      config {
        image = var.image
        ports = ["db"]
      }

      # What the scheduler sets aside on the node, in MHz and MiB.
      resources {
        cpu    = 200
        memory = 256
      }

      # How long the task has to exit after its signal, before it is killed.
      kill_timeout = "5s"
    }
  }
}
