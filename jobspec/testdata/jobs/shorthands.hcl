# Shorthands, inheritance and deprecated forms.
job "shorthands" {
  constraint {}
  constraint { version = ">= 1" }
  constraint { semver = ">= 1.0.0" }
  constraint { set_contains = "a,b" }
  constraint { set_contains_any = "ignored" }
  constraint { distinct_hosts = "false" }
  constraint { operator = "distinct_hosts" }
  constraint {
    distinct_property = "${meta.rack}"
    value             = 2
  }
  constraint {
    operator = "!="
    value    = "loses"
    version  = "loses"
    regexp   = "wins"
  }
  affinity { regexp = "a" }
  affinity { set_contains = "a" }
  affinity { set_contains_all = "a,b" }
  affinity { set_contains_any = "a,b" }
  periodic { cron = "@hourly" }
  vault { policies = ["old"] }
  secret "of_job" { path = "j" }

  group "own" {
    stop_after_client_disconnect = "1m"
    max_client_disconnect        = "2m"
    prevent_reschedule_on_lost   = true

    vault { role = "group" }
    secret "of_group" { path = "g" }
    task "inherits" {}
  }
  group "bare" {
    task "overrides" {
      vault { role = "task" }
      secret "of_task" { path = "t" }
    }
  }
  task "without_group" {
    logs { enabled = false }
    template { vault_grace = "15s" }
    resources {
      iops = 1
      network {
        mbits = 10
        port "a" {}
        port "b" { static = 22 }
      }
    }
  }
}
