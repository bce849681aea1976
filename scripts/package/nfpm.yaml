name: stagefs
version: ${VERSION}
version_schema: none
arch: ${GOARCH}
section: devel
priority: optional
maintainer: ${MAINTAINER}
license: MIT
description: |
  stage every write to a project, then commit or discard it
  stagefs mounts a project so that any program can work in it while its writes
  land in a session. The real tree changes only when its owner commits.
depends: [fuse3, git]
contents:
  - { src: "${TREE}", dst: /usr, type: tree, expand: true }
scripts:
  postinstall: scripts/package/postinst
  postremove: scripts/package/postrm
