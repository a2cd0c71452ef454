consul {
  address             = "127.0.0.1:8501"
  token               = "secret"
  auto_advertise      = true
  server_auto_join    = true
  client_auto_join    = true
  client_service_name = "nomad-client"
  ssl                 = true
  ca_file             = "@ca"
  cert_file           = "@cert"
  key_file            = "@key"

  service_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }

  task_identity {
    aud = ["consul.io"]
    ttl = "1h"
  }
}
