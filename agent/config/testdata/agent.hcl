# A combined agent, with the liberties that real files take.
name       = "node-1"
"region"   = "eu"
datacenter = "ams"
data_dir   = "/var/lib/drover"
log_level  = "warn"
bind_addr  = "192.0.2.1"

addresses { http = "127.0.0.1 ::1" }
advertise { http = "drover.example:443", rpc = "192.0.2.9" }
ports { serf = "5648" }

server {
  enabled             = "true"
  bootstrap_expect    = 3
  encrypt             = "MDEyMzQ1Njc4OWFiY2RlZg=="
  heartbeat_grace     = "1m30s"
  job_max_source_size = "2 MiB"
  num_schedulers      = 0
  retry_join          = ["192.0.2.2", "192.0.2.3:4648"]

  default_scheduler_config {
    scheduler_algorithm = "spread"
    preemption_config { batch_scheduler_enabled = true }
  }
}

client {
  enabled                 = true
  servers                 = ["192.0.2.2:4647"]
  gc_disk_usage_threshold = 92.5
  meta                    = { rack = 7, "os.ssd" = true, owner = "Zoë" }
  options                 = { "driver.whitelist" = "raw_exec, exec", "user.denylist" = "" }

  reserved {
    memory         = 256
    cores          = "0-1"
    reserved_ports = "8001-8003,22,8002"
  }

  host_network "public" {
    cidr           = "192.0.2.0/24"
    reserved_ports = 80
  }

  drain_on_shutdown { force = true }
}

plugin "raw_exec" {
  config {
    enabled          = true
    denied_envvars   = ["AWS_*"]
    denied_host_uids = "0,10-4000000000"
  }
}
