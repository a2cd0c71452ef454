job "report" {
  type = "batch"

  parameterized {
    payload       = "optional"
    meta_required = ["day"]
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
