# Drover warns of: authoritative_region license_path
data_dir             = "/opt/nomad/data"
datacenter           = "home"
region               = "global"
bind_addr            = "{{ GetInterfaceIP \"lo\" }}"
log_level            = "INFO"
log_file             = "/var/log/nomad/"
enable_syslog        = true
leave_on_terminate   = true
disable_update_check = true

advertise {
  http = "{{ GetInterfaceIP \"lo\" }}"
  rpc  = "127.0.0.1:4647"
  serf = "127.0.0.1"
}

ports {
  http = 4646
  rpc  = 4647
  serf = 4648
}

limits {
  http_max_conns_per_client = 0
  rpc_max_conns_per_client  = 200
}

server {
  enabled              = true
  bootstrap_expect     = 3
  encrypt              = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
  heartbeat_grace      = "30s"
  min_heartbeat_ttl    = "10s"
  authoritative_region = "global"
  raft_protocol        = 3
  job_gc_threshold     = "24h"
  license_path         = "/etc/nomad.d/license.hclic"

  server_join {
    retry_join = ["127.0.0.2", "127.0.0.3:4648"]
  }

  default_scheduler_config {
    scheduler_algorithm             = "spread"
    memory_oversubscription_enabled = true

    preemption_config {
      service_scheduler_enabled = true
    }
  }
}

acl {
  enabled = true
}

autopilot {
  cleanup_dead_servers      = true
  last_contact_threshold    = "200ms"
  max_trailing_logs         = 250
  server_stabilization_time = "10s"
}

ui {
  enabled = true

  consul {
    ui_url = "https://consul.example/ui"
  }
}
