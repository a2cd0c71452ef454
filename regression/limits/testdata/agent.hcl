data_dir  = "/var/lib/nomad"
bind_addr = "127.0.0.1"
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
client {
  enabled = true
  meta {
    site = "Zürich"
    note = <<EOF
one
two
EOF
  }
  host_volume "data" { path = "/srv" }
  artifact { http_max_size = "1GB" }
  template {
    wait {
      min = "1s"
      max = "2s"
    }
  }
}
consul { address = "127.0.0.1:8500" }
vault { address = "http://127.0.0.1:8200" }
plugin "docker" {
  config {
    allow_caps = ["chown"]
    volumes { enabled = true }
  }
}
