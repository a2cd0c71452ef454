# The defaults in the reference are what admission makes of this job, once for each type.
# It has the blocks that admission does not add by itself, each with only the fields that it requires.
variable "type" {}

locals {
  if_batch  = contains(["batch", "sysbatch"], var.type) ? [1] : []
  if_placed = contains(["service", "batch"], var.type) ? [1] : []
}

job "minimal" {
  type = var.type

  dynamic "periodic" {
    for_each = local.if_batch
    content { crons = ["@daily"] }
  }
  dynamic "parameterized" {
    for_each = local.if_batch
    content {}
  }
  dynamic "spread" {
    for_each = local.if_placed
    content { attribute = "${node.datacenter}" }
  }
  dynamic "affinity" {
    for_each = local.if_placed
    content {
      attribute = "${node.datacenter}"
      value     = "dc1"
    }
  }

  group "g" {
    disconnect {}
    dynamic "scaling" {
      for_each = local.if_placed
      content { max = 1 }
    }
    network {
      port "p" {}
    }
    volume "v" {
      type   = "host"
      source = "v"
    }
    service {
      port = "p"
      check {
        type     = "tcp"
        interval = "1s"
        timeout  = "1s"
        check_restart {}
      }
    }

    task "t" {
      driver = "exec"
      config { command = "true" }
      lifecycle { hook = "prestart" }
      vault {}
      identity { name = "i" }
      artifact { source = "https://example.com/a" }
      template {
        destination = "local/t"
        data        = "t"
        change_script { command = "true" }
      }
      volume_mount {
        volume      = "v"
        destination = "/v"
      }
      csi_plugin {
        id   = "p"
        type = "node"
      }
    }

    task "main" {
      driver = "exec"
      config { command = "true" }
    }
  }
}
