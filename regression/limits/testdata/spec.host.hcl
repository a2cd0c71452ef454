type         = "host"
name         = "données"
plugin_id    = "mkdir"
capacity_min = "1G"
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
constraint {
  attribute = "${attr.kernel.name}"
  value     = "linux"
}
parameters {
  mode = "0750"
}
