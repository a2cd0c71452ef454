# Drover warns of: network_speed disable_filesystem_isolation
client {
  enabled                     = true
  servers                     = ["127.0.0.2:4647"]
  network_interface           = "lo"
  network_speed               = 1000
  node_class                  = "storage"
  node_pool                   = "edge"
  bridge_network_hairpin_mode = true
  cni_path                    = "/opt/cni/bin"
  gc_interval                 = "1m"
  gc_disk_usage_threshold     = 90
  gc_inode_usage_threshold    = 90
  gc_max_allocs               = 100
  gc_parallel_destroys        = 2

  server_join {
    retry_join = ["127.0.0.2"]
  }

  reserved {
    cpu            = 500
    memory         = 512
    disk           = 1024
    reserved_ports = "22,8500-8600"
  }

  meta {
    rack = "r1"
  }

  options = {
    "driver.raw_exec.enable" = "1"
  }

  host_volume "scratch" {
    path      = "/tmp"
    read_only = false
  }

  host_network "private" {
    cidr = "127.0.0.0/8"
  }

  artifact {
    http_read_timeout            = "10m"
    disable_filesystem_isolation = true
  }

  chroot_env {
    "/bin" = "/bin"
  }
}
