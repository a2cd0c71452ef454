# Everything in a task, except services.
job "task" {
  group "g" {
    task "full" {
      driver         = "docker"
      user           = "nobody"
      leader         = true
      kind           = "custom"
      kill_timeout   = "20s"
      kill_signal    = "SIGINT"
      shutdown_delay = "1s"

      config { image = "web:1" }
      env {
        PORT  = 8080
        DEBUG = false
      }
      meta { owner = "ops" }
      constraint { regexp = "^a" }
      affinity { semver = ">= 1.0.0" }
      consul { cluster = "other" }
      restart { attempts = 1 }
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
      resources {
        cpu        = 100
        cores      = 2
        memory     = 128
        memory_max = -1
        disk       = 10
        secrets    = 2
        numa {
          affinity = "require"
          devices  = ["gpu"]
        }
        device "vendor/gpu" {
          count = 2
          constraint {
            attribute = "${device.attr.memory}"
            value     = "2 GiB"
          }
          affinity { weight = 10 }
        }
      }
      logs {
        max_files     = 3
        max_file_size = 5
        disabled      = false
      }
      artifact {
        source      = "https://example.com/a.tgz"
        destination = "local/a"
        mode        = "dir"
        insecure    = true
        chown       = true
        options { checksum = "sha256:00" }
        headers { User-Agent = "job ${NOMAD_JOB_ID}" }
      }
      vault {
        role                   = "web"
        namespace              = "ns"
        cluster                = "default"
        env                    = false
        disable_file           = true
        change_mode            = "signal"
        change_signal          = "SIGHUP"
        allow_token_expiration = true
      }
      template {
        source               = "local/in"
        destination          = "local/out"
        data                 = "[[ key \"a\" ]]"
        change_mode          = "script"
        change_signal        = "SIGUSR1"
        once                 = true
        splay                = "0s"
        perms                = 600
        uid                  = 0
        gid                  = 10
        left_delimiter       = "[["
        right_delimiter      = "]]"
        env                  = true
        error_on_missing_key = true
        change_script {
          command       = "/bin/reload"
          args          = ["-q"]
          timeout       = "9s"
          fail_on_error = true
        }
        wait {
          min = "1s"
          max = "4s"
        }
      }
      dispatch_payload { file = "in.json" }
      volume_mount {
        volume           = "data"
        destination      = "/data"
        read_only        = true
        propagation_mode = "host-to-task"
        selinux_label    = "Z"
      }
      csi_plugin {
        id                     = "nfs"
        type                   = "node"
        mount_dir              = "/csi"
        stage_publish_base_dir = "/local/csi"
        health_timeout         = "45s"
      }
      scaling "cpu" {
        min = 50
        policy { cooldown = "5m" }
      }
      scaling "MEM" { max = 1024 }
      secret "db" {
        provider = "vault"
        path     = "kv/db"
        config { engine = "kv_v2" }
        env { A = 1 }
      }
      identity {
        name          = "cloud"
        aud           = ["example.com"]
        change_mode   = "signal"
        change_signal = "SIGHUP"
        file          = true
        filepath      = "local/token"
        service_name  = "web"
        ttl           = "1h"
      }
      identity { env = true }
      action "flush" {
        command = "/bin/flush"
        args    = ["--all"]
      }
      schedule {
        cron {
          start    = "0 9 * * *"
          end      = "0 17"
          timezone = "UTC"
        }
      }
    }

    task "defaults" {
      env  = { "a.b" = 1 }
      meta = null
      config {}
      resources {}
      logs {}
      artifact {}
      vault {}
      volume_mount {}
      identity { name = "default" }
      template {}
      template {
        change_script {}
        wait {}
      }
    }
  }
}
