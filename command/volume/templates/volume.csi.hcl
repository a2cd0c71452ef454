# "nomad volume create" has the plugin make this volume.
# "nomad volume register" records one that exists, and needs external_id.
type      = "csi"
id        = "data"
name      = "data"
plugin_id = "my-plugin"

# The storage provider's ID for the volume.
# external_id = "vol-0123"

# Raise capacity_min and run the command again to expand the volume.
capacity_min = "1GiB"
capacity_max = "10GiB"

# A new volume can start as a copy of a snapshot, or of another volume.
# snapshot_id = "snap-0123"
# clone_id    = "vol-4567"

# One block for each way in which jobs may use the volume.
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

mount_options {
  fs_type     = "ext4"
  mount_flags = ["noatime"]
}

# Where the volume must be reachable from. The plugin defines the segments.
# topology_request {
#   required {
#     topology {
#       segments { zone = "a" }
#     }
#   }
# }

# These go to the plugin as they are. Secrets are never shown again.
# parameters { tier = "fast" }
# secrets { password = "..." }
# context { server = "nas.example.com" }
