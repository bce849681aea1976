version: "2"

run:
  build-tags: [agents, failpoints, manuals, newgit]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - wastedassign
  exclusions:
    # Unchecked Close, Remove and Print. A Close whose error matters follows a checked Sync.
    presets: [std-error-handling]
  settings:
    errorlint:
      # System calls return bare errno values, which == compares correctly.
      comparison: false
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run cmd → control → {fusefs, gitctl} → overlaystore.
    depguard:
      rules:
        overlaystore:
          files: ["${base-path}/overlaystore/**"]
          deny:
            - { pkg: stagefs/control, desc: the store is the lowest layer }
            - { pkg: stagefs/fusefs, desc: the store is the lowest layer }
            - { pkg: github.com/hanwen/go-fuse, desc: the store knows nothing of FUSE }
            - { pkg: github.com/go-git, desc: the store knows nothing of git }
            - { pkg: net$, desc: the store knows nothing of sockets }
        overlaystore-without-git: # its tests use the real git
          files: ["${base-path}/overlaystore/**", "!$test"]
          deny:
            - { pkg: stagefs/gitctl, desc: the store is the lowest layer }
        fusefs:
          files: ["${base-path}/fusefs/**"]
          deny:
            - { pkg: stagefs/control, desc: fusefs imports only the store }
            - { pkg: stagefs/gitctl, desc: fusefs imports only the store }
        gitctl:
          files: ["${base-path}/gitctl/**"]
          deny:
            - { pkg: stagefs/control, desc: gitctl imports only the store }
            - { pkg: stagefs/fusefs, desc: gitctl imports only the store }
        client:
          files: ["${base-path}/control/*.go", "!$test"]
          list-mode: lax
          allow: [stagefs/control/internal/unixsocket]
          deny:
            - { pkg: stagefs/, desc: a client of the control API stays small }
        command:
          files: ["${base-path}/cmd/**"]
          deny:
            - { pkg: stagefs/overlaystore, desc: the CLI reaches the store through the control API }
            - { pkg: stagefs/fusefs, desc: the CLI reaches mounts through the control API }
            - { pkg: stagefs/gitctl, desc: the CLI reaches git through the control API }
