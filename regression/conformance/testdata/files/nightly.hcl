job "nightly" {
  type = "batch"

  periodic {
    crons = ["0 0 29 2 *"]
  }

  group "work" {
    task "main" {
      driver = "raw_exec"

      config {
        command = "/bin/true"
      }
    }
  }
}
