# An agent that runs once on every node, also on those that join later. This one logs
# the node's load; a log shipper or a metrics exporter has the same shape.

job "system" {
  type = "system"

  # Every pool, and not only the default one.
  node_pool = "all"

  # On a full node it may evict jobs whose priority is at least 10 lower.
  priority = 80

  group "monitor" {
    # It has no other node to go to, so it never gives up.
    restart {
      attempts = 3
      interval = "5m"
      delay    = "15s"
      mode     = "delay"
    }

    task "monitor" {
      driver = "exec"

      env {
        NODE = "${node.unique.name}"
      }

      # As the first process of its namespace, the shell ignores any signal that it has no trap for.
      config {
        command = "/bin/sh"
        args    = ["-c", "trap exit INT; while true; do echo \"$NODE has load $(cat /proc/loadavg)\"; sleep 60 & wait; done"]
      }

      # It runs for months, so bound what its logs take.
      logs {
        max_files     = 3
        max_file_size = 5
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
