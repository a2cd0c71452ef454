locals {
  groups = {
    web = { ports = { http = 0, admin = 9000 }, tasks = ["nginx", "app"] }
    db  = { ports = {}, tasks = ["postgres"] }
  }
}

job "dynamic" {
  group "before" {}
  dynamic "group" {
    for_each = local.groups
    labels   = [group.key]
    content {
      meta = { of = group.key }
      network {
        dynamic "port" {
          for_each = group.value.ports
          iterator = p
          labels   = [p.key]
          content { static = p.value }
        }
      }
      dynamic "task" {
        for_each = group.value.tasks
        labels   = ["${group.key}-${task.value}"]
        content {
          config {
            args = [task.key, NOMAD_ALLOC_ID]
            mount { target = task.value }
          }
          dynamic "env" {
            for_each = task.key == 0 ? ["first"] : []
            content { PLACE = env.value }
          }
          dynamic "service" {
            for_each = setunion(["b"], ["a"])
            content { name = "${service.key}-${NOMAD_TASK_NAME}" }
          }
        }
      }
    }
  }
  group "after" {}
}
