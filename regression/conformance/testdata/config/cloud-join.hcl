# Drover refuses: cloud auto-join
client {
  server_join {
    retry_join = ["provider=aws tag_key=role tag_value=server"]
  }
}
