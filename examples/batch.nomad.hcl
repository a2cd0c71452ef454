# Work that is split into shards and runs once. To wait for the result: nomad job run -wait batch.nomad.hcl

variable "shards" {
  default = 3
}

job "batch" {
  type = "batch"

  group "shard" {
    count = var.shards

    # A shard that fails is not restarted in place. It gets two more tries, on another node if there is one.
    restart {
      attempts = 0
      mode     = "fail"
    }

    reschedule {
      attempts = 2
      interval = "24h"
      delay    = "10s"
    }

    task "shard" {
      driver = "exec"

      env {
        SHARDS = var.shards
      }

      # Each allocation has an index of its own, from 0, which tells it its part of the work.
      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"Shard $NOMAD_ALLOC_INDEX of $SHARDS is done\""]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
