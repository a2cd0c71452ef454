# A service that is spread over datacenters, and whose updates begin with a canary:
#
#   nomad job run -detach -var image=nginx:1.28 canary.nomad.hcl
#   nomad job promote canary

variable "image" {
  default = "nginx:1.27"
}

job "canary" {
  # A constraint is a requirement. Without a node that meets it, the job waits.
  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  # Keep off the nodes that have client { meta { role = "database" } }.
  constraint {
    attribute = "${meta.role}"
    operator  = "!="
    value     = "database"
  }

  # A spread is a preference, so the job still runs when only one datacenter is left.
  spread {
    attribute = "${node.datacenter}"
  }

  # Add auto_promote = true if the check is all the proof that you need.
  update {
    canary            = 1
    max_parallel      = 2
    healthy_deadline  = "2m"
    progress_deadline = "5m"
    auto_revert       = true
  }

  group "app" {
    count          = 3
    shutdown_delay = "5s"

    network {
      port "http" {
        to = 80
      }
    }

    service {
      name     = "app"
      provider = "nomad"
      port     = "http"
      tags     = ["traefik.enable=true", "traefik.http.routers.app.rule=Host(`app.example.com`)"]

      # These replace the tags until promotion, so Traefik sends the canary no users.
      canary_tags = ["canary"]

      check {
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "app" {
      driver = "docker"

      config {
        image = var.image
        ports = ["http"]
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
