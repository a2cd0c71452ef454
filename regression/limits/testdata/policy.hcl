# Für das Web-Team
namespace "web-*" {
  policy       = "read"
  capabilities = ["submit-job"]
  variables {
    path "app/*" { capabilities = ["read"] }
  }
}
node {
  policy = "read"
}
