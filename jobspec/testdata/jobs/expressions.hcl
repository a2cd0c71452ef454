locals {
  url    = "http://${local.host}:${local["port"]}"
  labels = { a = 1 }
}
locals {
  host = "${attr.unique.network.ip-address}"
  port = NOMAD_PORT_http
}

job "expressions" {
  task "runtime" {
    config {
      url         = local.url
      bare        = NOMAD_ALLOC_DIR
      indexed     = "${env["a.b"]} ${attr.disks[0].size} ${attr.a-b.0}"
      spaces      = "${ A } ${B } ${ C} ${~ D ~} ${(E)} ${F /* note */}"
      in_function = upper("${name}-x")
      in_branch   = true ? meta.a : meta.b
      compared    = node.class == "big" ? "yes" : "no"
      in_try      = [try(meta.a, "unused"), try(var.missing, "fallback"), can(local.missing)]
      in_loop     = [for x in ["a", "b"] : "${x}${y}"]
      as_key      = { (meta.key) = value, plain = 1, 2 = 3, true = 4 }
      escapes     = "$${a} %%{b} $$ $$${c} \"\\\t\u00e9"
      heredoc     = <<EOT
  {{ env "A" }} ${NOMAD_TASK_DIR} $${HOME} $HOME \n
EOT
      indented    = <<-EOT
        top
          %{ for i, name in ["a", "b"] ~}
          ${i}=${name} %{ if i == 0 }${NOMAD_IP_a}%{ else }none%{ endif }
          %{ endfor ~}
      EOT
    }
  }

  task "shapes" {
    config {
      braces   = { outer = { inner = 1 }, unset = null }
      computed = local.labels
      wrapped  = ({ a = 1 })
      objects  = [{ a = { b = 1 } }]
      empty    = [[], {}, ""]
      unset    = null
      numbers  = [1, -2, 1.5, 1 / 3, 1e21, 9007199254740993, 7 % 4, "2" * 3]
      logic    = [!true, 1 < 2 && 2 >= 2, false || true]
      splat    = [{ a = 1 }, { a = 2 }][*].a
      grouped  = { for w in ["ab", "ac", "b"] : substr(w, 0, 1) => w... if w != "b" }
      spread   = max([1, 5]...)
      picked   = local.labels[lower("A")]

      mount { target = "/a" }
      mount {
        unset   = null
        options = { a = 1 }
        volume { size = 1 }
      }
      label "one" { a = 1 }
      label "one" "two" {}
    }
  }
}
