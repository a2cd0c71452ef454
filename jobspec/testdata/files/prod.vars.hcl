image = "from-file"
ports = [8080, "8443"]
zone  = "first"
