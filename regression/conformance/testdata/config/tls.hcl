tls {
  http                   = true
  rpc                    = true
  ca_file                = "@ca"
  cert_file              = "@cert"
  key_file               = "@key"
  verify_server_hostname = true
  verify_https_client    = true
}
