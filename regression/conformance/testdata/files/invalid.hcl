job "invalid" {
  group "empty" {}
}
