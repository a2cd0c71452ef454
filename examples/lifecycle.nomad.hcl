# Tasks that run before, beside and after the main one. They share the directory /alloc.

job "lifecycle" {
  type = "batch"

  group "app" {
    # The main task starts only once this has succeeded. Use it for migrations and downloads.
    task "prepare" {
      driver = "exec"

      lifecycle {
        hook = "prestart"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "echo prepared > /alloc/data/app.log"]
      }
    }

    # A sidecar runs as long as the main task, and is stopped after it. Use it for proxies and log shippers.
    task "ship-logs" {
      driver = "exec"

      lifecycle {
        hook    = "prestart"
        sidecar = true
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "trap exit INT; tail -F /alloc/data/app.log & wait"]
      }
    }

    task "main" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "sleep 1; echo worked >> /alloc/data/app.log"]
      }
    }

    # This runs last, also if the main task failed or the job was stopped.
    task "clean-up" {
      driver = "exec"

      lifecycle {
        hook = "poststop"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "cat /alloc/data/app.log && rm /alloc/data/app.log"]
      }
    }
  }
}
