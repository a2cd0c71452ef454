"datacenter" = "home"

"client" = {
  "enabled" = "true",
  "meta" = { "rack" = "r1", "row" = 2 },
}
