# Tasks that run before, beside and after the main one. They share the directory /alloc.

job "lifecycle" {
  group "app" {
    # The main task starts only once this has succeeded. Use it for migrations and downloads.
    task "prepare" {
      driver = "exec"

      lifecycle {
        hook = "prestart"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "echo prepared >> /alloc/data/app.log"]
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
        args    = ["-c", "trap exit INT; touch /alloc/data/app.log; tail -f /alloc/data/app.log & wait"]
      }
    }

    task "main" {
      driver = "exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "trap exit INT; echo serving >> /alloc/data/app.log; tail -f /dev/null & wait"]
      }
    }

    # This runs last, whether the job was stopped or the main task failed for good.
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
