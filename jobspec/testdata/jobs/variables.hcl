variable "image" {
  description = "Set in the environment, in a file and by a flag"
  type        = string
}
variable "zone" {}
variable "owner" { type = string }
variable "ports" {
  type    = list(number)
  default = []
}
variable "limits" {
  type = object({ cpu = number, labels = map(string) })
}
variable "replicas" {
  default = 0
  validation {
    condition     = var.replicas > 0 && length(range(var.replicas)) < 10
    error_message = "Use 1 to 9 replicas."
  }
}
variable "tags" { type = set(string) }
variable "untyped" {}
variable "pool" {
  type    = string
  default = null
}
variables {
  debug = false
  pair  = ["a", 1]
}

job "variables" {
  node_pool = var.pool
  group "g" {
    count = var.replicas
    task "t" {
      config { all = var }
    }
  }
}
