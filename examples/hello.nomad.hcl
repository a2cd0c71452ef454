# A small service: it prints one line, then idles until it is stopped.
job "hello" {
  update {
    min_healthy_time = "100ms"
  }

  group "hello" {
    task "hello" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"Hello from $NOMAD_ALLOC_NAME\"; exec tail -f /dev/null"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
