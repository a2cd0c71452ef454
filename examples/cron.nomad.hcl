# Work that runs every night. To try it now: nomad job periodic force cron

job "cron" {
  type = "batch"

  periodic {
    crons     = ["30 3 * * *"]
    time_zone = "UTC"

    # A slow run is not joined by a second one.
    prohibit_overlap = true
  }

  group "report" {
    # Try twice more on the same node, then leave it to the next night.
    restart {
      attempts = 2
      delay    = "1m"
      mode     = "fail"
    }

    reschedule {
      attempts = 0
    }

    task "report" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"Report for $(date -u +%F)\""]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
