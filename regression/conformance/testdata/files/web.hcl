variable "release" {
  default = "one"
}

job "web" {
  meta {
    team = "shop"
  }

  group "app" {
    scaling {
      min = 1
      max = 3
    }

    update {
      canary           = 1
      health_check     = "task_states"
      min_healthy_time = "10ms"
    }

    migrate {
      health_check     = "task_states"
      min_healthy_time = "10ms"
    }

    network {
      port "http" {}
    }

    # Nothing listens, so the check fails.
    service {
      name     = "shop"
      provider = "nomad"
      port     = "http"
      tags     = ["traefik.enable=true"]

      check {
        name      = "open"
        type      = "tcp"
        interval  = "1s"
        timeout   = "1s"
        on_update = "ignore"
      }
    }

    task "main" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo kept > local/note; echo oops >&2; echo hello $RELEASE; exec sleep 600"]
      }

      env {
        RELEASE = var.release
      }

      action "greet" {
        command = "/bin/echo"
        args    = ["greetings"]
      }
    }
  }
}
