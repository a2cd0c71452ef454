node_pool "edge" {
  description = "Far away"

  meta {
    zone = "b"
  }
}
