# Every agent that the harness starts loads this first. It keeps an agent on
# loopback, and keeps upstream from calling cloud metadata or an update server.
disable_update_check = true
bind_addr            = "127.0.0.1"

advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}

consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}

client {
  network_interface = "lo"
  cpu_total_compute = 100000

  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec,exec"
  }
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}
