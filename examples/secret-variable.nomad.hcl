# A secret from Drover's own encrypted variables. The task waits until it exists:
#
#   nomad var put nomad/jobs/secret-variable api_key=@key.txt

job "secret-variable" {
  group "app" {
    task "app" {
      driver = "exec"

      # A job may read the path with its own name, and needs no policy for it. A new value restarts
      # the task. toJSON quotes the value, which may hold spaces, quotes or a #.
      template {
        destination = "secrets/app.env"
        env         = true
        data        = <<-EOT
          API_KEY={{ with nomadVar "nomad/jobs/secret-variable" }}{{ .api_key.Value | toJSON }}{{ end }}
        EOT
      }

      # Whoever may read logs would see the key, so this prints only its length.
      config {
        command = "/bin/sh"
        args    = ["-c", "trap exit INT; echo \"The key has $(printf %s \"$API_KEY\" | wc -c) bytes\"; tail -f /dev/null & wait"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
