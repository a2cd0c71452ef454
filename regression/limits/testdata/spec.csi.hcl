type         = "csi"
id           = "db"
name         = "données"
plugin_id    = "ebs"
capacity_min = "1GiB"
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
secrets {
  key = <<-EOF
    one
    two
  EOF
}
topology_request {
  required {
    topology { segments { rack = "r1" } }
  }
}
