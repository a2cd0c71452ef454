# Drover warns of: vault.token task_token_ttl
vault {
  enabled          = true
  address          = "http://127.0.0.1:8200"
  token            = "secret"
  create_from_role = "nomad-cluster"
  task_token_ttl   = "1h"

  default_identity {
    aud = ["vault.io"]
    ttl = "1h"
  }
}
