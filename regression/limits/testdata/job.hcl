variable "greeting" {
  default = "grüß dich"
}
variable "tags" {
  type    = list(string)
  default = ["web"]
}

job "j" {
  group "g" {
    network {
      port "http" {}
    }
    volume "data" {
      type   = "host"
      source = "data"
    }
    service {
      name     = "web"
      provider = "nomad"
      port     = "http"
      tags     = var.tags
      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "1s"
      }
    }
    task "t" {
      driver = "raw_exec"
      config {
        command = "sh"
        args = ["-c", <<EOF
echo one \
  two
EOF
        ]
      }
      env {
        GREETING = var.greeting
        ADDRESS  = "${NOMAD_ADDR_http}"
      }
      identity {
        name = "api"
        aud  = ["a"]
        ttl  = "1h"
      }
      artifact {
        source = "https://example.invalid/a.tgz"
      }
      template {
        destination = "local/app.conf"
        data        = <<-EOF
          port = {{ env "NOMAD_PORT_http" }}
          {{ range nomadService "web" -}}
          peer = {{ .Address }}
          {{ end }}
        EOF
      }
    }
  }
}
