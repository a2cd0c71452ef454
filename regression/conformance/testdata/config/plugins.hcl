# Drover warns of: nomad-driver-lxc
plugin "docker" {
  config {
    allow_privileged = true
    allow_caps       = ["chown", "net_raw"]
    extra_labels     = ["job_name", "task_name"]

    volumes {
      enabled = true
    }

    auth {
      config = "/etc/docker-auth.json"
    }

    logging {
      type = "journald"

      config {
        labels = "job_name"
      }
    }
  }
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}

plugin "nomad-driver-lxc" {
  config {
    enabled = true
  }
}
