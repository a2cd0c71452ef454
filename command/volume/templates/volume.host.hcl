type      = "host"
name      = "data"
plugin_id = "mkdir"

# The volume goes to one node that has none of this name. These narrow the choice.
# node_pool = "default"
# node_id   = "..."
constraint {
  attribute = "${attr.kernel.name}"
  value     = "linux"
}

# The ways in which jobs may use it.
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

# Who may use the directory. By default, only the agent's user.
parameters {
  mode = "0755"
  uid  = 1000
  gid  = 1000
}
