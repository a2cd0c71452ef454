job "huge" {
  type = "batch"

  group "work" {
    task "main" {
      driver = "raw_exec"

      config {
        command = "/bin/true"
      }

      resources {
        memory = 99999999
      }
    }
  }
}
