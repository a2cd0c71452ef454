# A web service behind Traefik, which is updated without dropping a request.
# Run traefik.nomad.hcl too, then: curl -H 'Host: web.example.com' http://NODE/

variable "image" {
  default = "nginx:1.27"
}

job "web" {
  # One allocation at a time, and back to the last good version if it never passes its check.
  update {
    max_parallel = 1
    auto_revert  = true
  }

  group "web" {
    count = 2

    # Traefik gets this long to drop an address before its task is signalled.
    shutdown_delay = "5s"

    # The node's port is chosen for each allocation, so several fit on one node.
    network {
      port "http" {
        to = 80
      }
    }

    service {
      name     = "web"
      provider = "nomad"
      port     = "http"
      tags = [
        "traefik.enable=true",
        "traefik.http.routers.web.rule=Host(`web.example.com`)",
      ]

      check {
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "2s"

        # An address stays listed while its check fails, so restart a task that hangs.
        check_restart {
          limit = 3
          grace = "30s"
        }
      }
    }

    task "web" {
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
