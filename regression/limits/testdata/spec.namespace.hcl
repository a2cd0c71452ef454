name        = "web"
description = "Café sites"
capabilities {
  disabled_task_drivers = ["raw_exec"]
}
meta {
  owner = "platform"
}
