# A secret from Vault, in a file. Set Vault up as docs/reference/vault.md says, then:
#
#   vault kv put secret/app api_key=@key.txt

job "secret-vault" {
  group "app" {
    task "app" {
      driver = "exec"

      # The task logs in with its own identity, under Vault's default role. Only the template needs the token.
      vault {
        env          = false
        disable_file = true
      }

      # Version 2 of Vault's key-value store has "data" in the path, and again in the answer.
      # A program that can reload gets a signal for a new value, in place of a restart.
      template {
        destination   = "secrets/api_key"
        change_mode   = "signal"
        change_signal = "SIGHUP"
        data          = "{{ with secret \"secret/data/app\" }}{{ .Data.data.api_key }}{{ end }}"
      }

      config {
        command = "/bin/sh"
        args = ["-c", <<-EOT
          load() { echo "The key has $(wc -c < /secrets/api_key) bytes"; }
          trap load HUP
          trap exit INT
          load
          tail -f /dev/null &
          while true; do wait; done
        EOT
        ]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
