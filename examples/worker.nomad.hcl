# A worker that runs once for each request. Running this file starts nothing; then:
#
#   nomad job dispatch -wait -meta customer=acme worker input.txt

job "worker" {
  type = "batch"

  # A request that lacks its input is refused, and does not fail later on a node.
  parameterized {
    payload       = "required"
    meta_required = ["customer"]
  }

  group "worker" {
    task "count" {
      driver = "exec"

      # The payload becomes local/input.txt. It is small, so send large inputs by name.
      dispatch_payload {
        file = "input.txt"
      }

      # The shell reads the caller's value from the environment, so it cannot become part of the script.
      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"$NOMAD_META_customer sent $(wc -w < local/input.txt) words\""]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
