# "make dist" sets the variables.
name: drover
version: ${VERSION}
release: 1
arch: ${ARCH}
platform: linux
section: admin
priority: optional
maintainer: Drover maintainers
license: MPL-2.0
description: |-
  workload scheduler that takes the place of HashiCorp Nomad
  One binary, named nomad, is the server, the client and the command line.
  It is an independent implementation, not affiliated with HashiCorp.

conflicts: [nomad]
replaces: [nomad]

# Nothing under /etc or in the data directory belongs to the package, so no
# package manager replaces, removes or asks about a file there.
contents:
  - { src: "${BUILT}/nomad", dst: /usr/bin/nomad, expand: true, file_info: { mode: 0755 } }
  - { src: packaging/nomad.service, dst: /usr/lib/systemd/system/nomad.service, file_info: &plain { mode: 0644 } }
  - { dst: /usr/share/drover, type: dir }
  - { src: packaging/nomad.hcl, dst: /usr/share/drover/nomad.hcl, file_info: *plain }
  - { src: examples/hello.nomad.hcl, dst: /usr/share/drover/hello.nomad.hcl, file_info: *plain }
  - { src: "${BUILT}/share/doc/drover", dst: /usr/share/doc/drover, type: tree, expand: true }
  - { src: LICENSE, dst: /usr/share/doc/drover/copyright, file_info: *plain }
  - { src: "${BUILT}/THIRD-PARTY-NOTICES.txt", dst: /usr/share/doc/drover/THIRD-PARTY-NOTICES.txt, expand: true, file_info: *plain }

scripts:
  postinstall: packaging/scripts/postinstall
  preremove: packaging/scripts/preremove
  postremove: packaging/scripts/postremove

overrides:
  deb:
    provides: ["nomad (= ${COMPATIBLE})"]
  rpm:
    provides: ["nomad = ${COMPATIBLE}"]
    scripts:
      preinstall: packaging/scripts/rpm-preinstall

rpm:
  buildhost: localhost
  scripts:
    posttrans: packaging/scripts/rpm-posttrans
