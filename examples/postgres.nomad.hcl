# A database on a host volume. It always runs on the node that has the volume. First:
#
#   nomad volume create postgres.volume.hcl
#   nomad var put nomad/jobs/postgres password=@password.txt

job "postgres" {
  group "postgres" {
    volume "data" {
      type            = "host"
      source          = "postgres"
      access_mode     = "single-node-single-writer"
      attachment_mode = "file-system"
    }

    network {
      port "db" {
        to = 5432
      }
    }

    # Other jobs find the address with {{ range nomadService "postgres" }} in a template.
    service {
      name     = "postgres"
      provider = "nomad"
      port     = "db"

      check {
        type     = "tcp"
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "postgres" {
      driver = "docker"

      # SIGINT is PostgreSQL's fast shutdown. It needs time to write a checkpoint.
      kill_signal  = "SIGINT"
      kill_timeout = "30s"

      config {
        image = "postgres:17"
        ports = ["db"]
      }

      volume_mount {
        volume      = "data"
        destination = "/var/lib/postgresql/data"
      }

      # The image reads the password only when it creates the database, so a restart would change nothing.
      template {
        destination = "secrets/postgres.env"
        env         = true
        change_mode = "noop"
        data        = <<-EOT
          POSTGRES_PASSWORD={{ with nomadVar "nomad/jobs/postgres" }}{{ .password.Value | toJSON }}{{ end }}
        EOT
      }

      resources {
        cpu    = 500
        memory = 512
      }
    }
  }
}
