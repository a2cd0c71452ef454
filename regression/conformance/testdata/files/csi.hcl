type         = "csi"
id           = "db"
name         = "db"
plugin_id    = "test"
capacity_min = "1MiB"
capacity_max = "2MiB"

capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
