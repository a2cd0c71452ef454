job "example" {
  group "clock" {
    task "clock" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "trap exit INT TERM; while :; do date; sleep 5 & wait; done"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
