# Everything at the level of a job or a group.
job "label" {
  id          = "the-id"
  name        = "The name"
  region      = "north"
  namespace   = "apps"
  type        = "service"
  priority    = "70"
  all_at_once = true
  datacenters = ["a", "b*"]
  node_pool   = "small"

  meta {
    text   = "x"
    number = 1.50
    flag   = true
  }
  ui {
    description = "Shown in the UI"
    link {
      label = "Manual"
      url   = "https://example.com/?a=1&b=<2>"
    }
  }
  constraint {
    attribute = "${attr.kernel.name}"
    operator  = "!="
    value     = "windows"
  }
  affinity {
    attribute = node.class
    operator  = ">="
    value     = 3
    weight    = -50
  }
  spread {
    attribute = "${node.datacenter}"
    weight    = 80
    target "a" { percent = 70 }
    target "b" {}
  }
  update {
    stagger           = "10s"
    max_parallel      = 2
    health_check      = "task_states"
    min_healthy_time  = "1.5s"
    healthy_deadline  = "1h30m"
    progress_deadline = 0
    canary            = 1
    auto_revert       = true
    auto_promote      = false
  }
  multiregion {
    strategy {
      max_parallel = 1
      on_failure   = "fail_all"
    }
    region "north" {
      count       = 2
      datacenters = ["a"]
      node_pool   = "large"
      meta { side = "north" }
    }
    region "south" {}
  }
  periodic {
    enabled          = true
    crons            = ["@daily", "*/5 * * * *"]
    prohibit_overlap = true
    time_zone        = "Europe/Oslo"
  }
  parameterized {
    payload       = "required"
    meta_required = ["a"]
    meta_optional = []
  }
  reschedule {
    attempts       = 3
    interval       = "1h"
    delay          = 5000000000
    delay_function = "fibonacci"
    max_delay      = "10m"
    unlimited      = false
  }
  migrate {
    max_parallel     = 2
    health_check     = "checks"
    min_healthy_time = "5s"
    healthy_deadline = "2m"
  }

  group "full" {
    count          = 0
    shutdown_delay = "3s"
    meta           = { "dotted.key" = 1 }

    constraint { distinct_hosts = true }
    affinity { version = "> 1" }
    spread { attribute = "${meta.rack}" }
    update { max_parallel = 0 }
    migrate { max_parallel = 1 }
    reschedule { unlimited = true }
    restart {
      interval         = "5m"
      attempts         = 0
      delay            = "250ms"
      mode             = "delay"
      render_templates = true
    }
    disconnect {
      lost_after           = "1h"
      stop_on_client_after = "2h"
      replace              = false
      reconcile            = "keep_original"
    }
    ephemeral_disk {
      sticky  = true
      migrate = true
      size    = 500
    }
    consul {
      namespace = "ns"
      cluster   = "default"
      partition = "p"
    }
    volume "data" {
      type            = "csi"
      source          = "db"
      read_only       = true
      sticky          = true
      per_alloc       = true
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
      mount_options {
        fs_type     = "ext4"
        mount_flags = ["noatime"]
      }
    }
    volume "certs" { type = "host" }
    network {
      mode     = "cni/mine"
      hostname = "web-${NOMAD_ALLOC_INDEX}"
      device   = "eth0"
      cidr     = "192.0.2.0/24"
      ip       = "192.0.2.1"
      port "http" { to = 80 }
      port "admin" {
        static           = 9000
        to               = -1
        host_network     = "private"
        ignore_collision = true
      }
      port "zero" { static = 0 }
      port "negative" { static = -1 }
      dns {
        servers  = ["192.0.2.53"]
        searches = ["example.com"]
        options  = ["ndots:2"]
      }
      cni { args = { node = "${node.unique.name}" } }
    }
    network {
      reserved_ports "old" { static = 1 }
    }
    scaling {
      enabled = true
      type    = "horizontal"
      min     = 1
      max     = 5
      policy {
        cooldown = "1m"
        unset    = null
        check "load" {
          query = "avg(load)"
          strategy "target-value" { target = 0.7 }
        }
      }
    }
  }
  group "empty" {}
}
