# Drover warns of: raft_logstore
server {
  raft_logstore {
    backend = "wal"
  }
}
