# A cluster of one, which only this machine can reach. The agent reads every
# .hcl and .json file in this directory, in the order of their names.
#
# Whoever reaches the agent's ports can run programs as root. Turn on ACLs and
# TLS before you change bind_addr, or if others log in here.

data_dir  = "/opt/nomad/data"
bind_addr = "127.0.0.1"

advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}

server {
  enabled          = true
  bootstrap_expect = 1
}

client {
  enabled = true
}

# The example job needs this driver, which runs tasks without isolation.
# plugin "raw_exec" {
#   config {
#     enabled = true
#   }
# }
