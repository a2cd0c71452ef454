job "services" {
  group "g" {
    service {
      name                = "web-${NOMAD_JOB_NAME}"
      provider            = "consul"
      cluster             = "default"
      kind                = "api-gateway"
      tags                = ["rule=Host(`example.com`)"]
      canary_tags         = ["canary"]
      enable_tag_override = true
      port                = 8080
      address_mode        = "auto"
      address             = "192.0.2.1"
      task                = "t"
      on_update           = "ignore"
      meta { a = 1 }
      canary_meta { a = 2 }
      tagged_addresses { wan = "192.0.2.2" }
      identity { aud = ["consul"] }
      weights {
        passing = 5
        warning = 1
      }
      check_restart {
        limit           = 3
        grace           = "90s"
        ignore_warnings = true
      }
      check {
        name                     = "alive"
        type                     = "http"
        command                  = "/bin/check"
        args                     = ["-q"]
        path                     = "/health"
        protocol                 = "https"
        port                     = "http"
        expose                   = true
        address_mode             = "host"
        advertise                = "host"
        interval                 = "10s"
        timeout                  = "2s"
        initial_status           = "passing"
        notes                    = "A note"
        tls_server_name          = "example.com"
        tls_skip_verify          = true
        method                   = "POST"
        body                     = "{}"
        grpc_service             = "health"
        grpc_use_tls             = true
        task                     = "t"
        success_before_passing   = 1
        failures_before_critical = 3
        failures_before_warning  = 2
        on_update                = "ignore_warnings"
        header { X-Probe = ["a", "b"] }
        check_restart { limit = 1 }
      }
      check {}
      connect { native = true }
    }

    service {
      connect {
        sidecar_service {
          tags                      = []
          port                      = "sidecar"
          disable_default_tcp_check = true
          meta { a = "b" }
          proxy {
            local_service_address = "127.0.0.1"
            local_service_port    = 80
            config {
              protocol = "http"
              limits   = { connections = 5 }
              unset    = null
            }
            expose {
              path {
                path            = "/metrics"
                protocol        = "http"
                local_path_port = 9100
                listener_port   = "metrics"
              }
            }
            upstreams {
              destination_name       = "db"
              destination_namespace  = "ns"
              destination_peer       = "peer"
              destination_partition  = "p"
              destination_type       = "service"
              datacenter             = "b"
              local_bind_port        = 5432
              local_bind_address     = "127.0.0.2"
              local_bind_socket_path = "/alloc/db.sock"
              local_bind_socket_mode = "0600"
              mesh_gateway { mode = "local" }
              config { connect_timeout_ms = 500 }
            }
            transparent_proxy {
              uid                    = 101
              outbound_port          = 15001
              exclude_inbound_ports  = ["admin", 22]
              exclude_outbound_ports = [443]
              exclude_outbound_cidrs = ["192.0.2.0/24"]
              exclude_uids           = [0]
              no_dns                 = true
            }
          }
        }
        sidecar_task {
          name           = "proxy"
          driver         = "docker"
          user           = "envoy"
          kill_timeout   = "5s"
          kill_signal    = "SIGTERM"
          shutdown_delay = "2s"
          config { image = "${meta.connect.sidecar_image}" }
          env { A = "b" }
          meta { a = "b" }
          logs { max_files = 1 }
          volume_mount { volume = "certs" }
          identity {}
          resources {
            network {
              port "stays_dynamic" { static = 1 }
            }
          }
        }
      }
    }

    service {
      connect {
        gateway {
          mesh {}
          proxy {
            connect_timeout                     = "500ms"
            envoy_gateway_bind_tagged_addresses = true
            envoy_gateway_no_default_bind       = true
            envoy_dns_discovery_type            = "LOGICAL_DNS"
            envoy_gateway_bind_addresses "lan" {
              address = "0.0.0.0"
              port    = 8443
            }
            config { a = 1 }
          }
          ingress {
            tls {
              enabled         = true
              tls_min_version = "TLSv1_2"
              tls_max_version = "TLSv1_3"
              cipher_suites   = ["A"]
              sds {
                cluster_name  = "sds"
                cert_resource = "cert"
              }
            }
            listener {
              port     = 8080
              protocol = "http"
              service {
                name                    = "web"
                hosts                   = ["example.com"]
                max_connections         = 1
                max_pending_requests    = 2
                max_concurrent_requests = 3
                tls { enabled = false }
                request_headers {
                  remove = ["c"]
                  add { a = "1" }
                  set { b = "2" }
                }
                response_headers {}
              }
            }
          }
          terminating {
            service {
              name      = "legacy"
              ca_file   = "ca.pem"
              cert_file = "cert.pem"
              key_file  = "key.pem"
              sni       = "example.com"
            }
          }
        }
      }
    }

    task "t" {
      service { provider = "nomad" }
    }
  }
}
