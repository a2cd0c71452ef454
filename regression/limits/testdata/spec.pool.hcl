node_pool "gpu" {
  description       = "Café GPUs"
  node_identity_ttl = "2h"
  scheduler_config {
    scheduler_algorithm = "spread"
  }
}
