# The directory in which postgres.nomad.hcl keeps its data. It outlives the job.
type      = "host"
name      = "postgres"
plugin_id = "mkdir"

# Two servers on the same files would corrupt them, so a second one has to wait.
capability {
  access_mode     = "single-node-single-writer"
  attachment_mode = "file-system"
}
