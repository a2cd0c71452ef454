# Traefik on every node. It routes requests to the services that have the tag
# traefik.enable=true, such as the one in web.nomad.hcl.

variable "port" {
  default = 80
}

job "traefik" {
  type = "system"

  group "traefik" {
    network {
      port "http" {
        static = var.port
      }
    }

    # The check keeps a broken version from spreading to every node.
    service {
      name     = "traefik"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/ping"
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "traefik" {
      driver = "docker"

      # This sets NOMAD_TOKEN to the task's own identity, which may read its namespace's services.
      identity {
        env = true
      }

      config {
        image        = "traefik:v3.7"
        network_mode = "host"
        args = [
          "--global.checkNewVersion=false",
          "--entryPoints.web.address=:${NOMAD_PORT_http}",
          "--ping.entryPoint=web",
          "--providers.nomad.exposedByDefault=false",

          # The task's own socket reaches the API with no address and no certificate.
          "--providers.nomad.endpoint.address=unix://${NOMAD_SECRETS_DIR}/api.sock",

          # Keep this well below the services' shutdown_delay.
          "--providers.nomad.refreshInterval=1s",
        ]
      }

      resources {
        cpu    = 200
        memory = 256
      }
    }
  }
}
