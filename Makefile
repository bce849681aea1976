PREFIX ?= /usr/local
DESTDIR ?=
ZSH_COMPLETIONS ?= share/zsh/site-functions
BIN ?= bin
DIST ?= dist

VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.0.0)
COMMIT ?= $(shell git describe --always --abbrev=12 --dirty --exclude '*' 2>/dev/null)
sources := go.mod go.sum $(shell find cmd control fusefs gitctl overlaystore -name testdata -prune -o -type f ! -name '*_test.go' -print)
compile = CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION) -X main.commit=$(COMMIT)' \
	-o '$(BIN)/stagefs' ./cmd/stagefs

GOLANGCI_LINT := .tools/golangci-lint-v2.15.0
NFPM := .tools/nfpm-v2.48.0
GOTESTSUM := .tools/gotestsum-v1.13.0

# `make test PKG=./cmd/stagefs RUN=TestX` runs some tests. RACE=1 adds the race detector.
PKG ?= ./...
RUN ?=
RACE ?=
TESTFLAGS ?=
end_to_end := $(filter ./... ./cmd%,$(PKG))
TAGS ?= failpoints
test_build := -tags $(TAGS) $(if $(filter 1,$(RACE)),-race)
test_binary := $(CURDIR)/.tools/test$(if $(filter 1,$(RACE)),-race)/stagefs
test_options = -vet=off -count=1 $(if $(RUN),-run '$(value RUN)') $(TESTFLAGS)
unprivileged := -exec "'$(CURDIR)/scripts/unprivileged'"
# go test says nothing until a package has ended. gotestsum names each test as it ends.
go_test := $(if $(RUN),go test,$(GOTESTSUM) --format testname --format-hide-empty-pkg --)
# The packages whose tests mount something.
mounting := stagefs/cmd/stagefs stagefs/control/sandbox stagefs/fusefs stagefs/fusefs/internal/device
packages_with_tests = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' $(PKG))

.PHONY: all build install dist demo test test-quick test-agents test-new-git soak fuzz bench bench-loop bench-scale lint clean

all: build $(BIN)/share

build:
	$(compile)

# These two are files, so that after `make`, `sudo make install` needs no Go.
$(BIN)/stagefs: $(sources)
	$(compile)

$(BIN)/share: $(sources)
	rm -rf '$@'
	GOARCH= CGO_ENABLED=0 go run -trimpath -tags manuals ./cmd/stagefs '$@'

install: root = $(DESTDIR)$(PREFIX)
install: $(BIN)/stagefs $(BIN)/share
	install -D -m 755 -t '$(root)/bin' $(BIN)/stagefs
	install -D -m 644 -t '$(root)/share/man/man1' $(BIN)/share/*.1
	install -D -m 644 $(BIN)/share/bash '$(root)/share/bash-completion/completions/stagefs'
	install -D -m 644 $(BIN)/share/zsh '$(root)/$(ZSH_COMPLETIONS)/_stagefs'
	install -D -m 644 $(BIN)/share/fish '$(root)/share/fish/vendor_completions.d/stagefs.fish'
	install -D -m 644 -t '$(root)/share/stagefs' scripts/package/apparmor-profile

dist: $(NFPM)
	scripts/package/build '$(DIST)' '$(VERSION)' $(NFPM)

demo:
	@scripts/setup demo
	@$(MAKE) --no-print-directory build
	@PATH="$(abspath $(BIN)):$$PATH"; \
	if [ "$$(id -u)" != 0 ] && [ -w /dev/fuse ] && unshare --user --map-root-user true 2>/dev/null; \
	then scripts/demo; else scripts/unprivileged scripts/demo; fi

test: $(if $(end_to_end),$(NFPM)) $(if $(RUN),,$(GOTESTSUM))
	@scripts/setup test
	@go mod download
	@[ "$$(id -u)" = 0 ] || sudo true
	$(if $(end_to_end),go build $(test_build) -o '$(test_binary)' ./cmd/stagefs)
	STAGEFS_TEST_OFFLINE=1 STAGEFS_TEST_BINARY='$(test_binary)' $(go_test) $(test_build) $(unprivileged) -timeout 70m $(test_options) $(PKG)

# Needs only Go and git. Root runs them as an ordinary user.
test-quick:
	go test $(test_build) $(if $(filter 0,$(shell id -u)),$(unprivileged)) \
		$(test_options) $(filter-out $(mounting),$(packages_with_tests))

# The real Claude Code and Codex, against a scripted model and with no network.
test-agents:
	@scripts/setup agents
	$(MAKE) --no-print-directory test TAGS=failpoints,agents PKG=./cmd/stagefs RUN='$(or $(value RUN),TestRealAgent)'

# The tests of git again, with its newest release.
test-new-git:
	@scripts/setup new-git
	PATH='$(CURDIR)/.tools/git/bin':"$$PATH" $(MAKE) --no-print-directory test TAGS=failpoints,newgit PKG='./gitctl/... ./cmd/stagefs' \
		RUN='$(or $(value RUN),^Test(Git|Landing|Inspect|Preview|Ignore|Cosmetic|Branch))'

# The tests that run briefly in `make test`, for long and with fresh seeds.
soak:
	STAGEFS_SOAK=1 RAPID_CHECKS=$(or $(RAPID_CHECKS),300) $(MAKE) test PKG='./overlaystore ./cmd/stagefs' RACE=1 TESTFLAGS='-v -timeout 4h' \
		RUN='TestSoak|TestModel|TestRandomKillsLeaveAllOrNothing|TestPowerLoss'

# Each fuzz target in turn; takes PKG and RUN too.
FUZZTIME ?= 30s
fuzz:
	scripts/fuzz '$(FUZZTIME)' '$(value RUN)' $(PKG)

# `make bench BENCHFLAGS=-h` lists the options.
bench: build
	@scripts/setup bench
	@go build -o .tools/bench ./scripts/bench
	@scripts/unprivileged .tools/bench $(BENCHFLAGS)

# The own request loop, beside a build that uses go-fuse's server.
bench-loop:
	CGO_ENABLED=0 go build -trimpath -tags gofuseserver -o .tools/stagefs-go-fuse ./cmd/stagefs
	@$(MAKE) --no-print-directory bench \
		BENCHFLAGS='-other .tools/stagefs-go-fuse -systems stagefs,other -rows first,untar,rm,npm -repeats 3 $(BENCHFLAGS)'

bench-scale:
	@$(MAKE) --no-print-directory bench BENCHFLAGS='-scale $(BENCHFLAGS)'

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run

.tools/golangci-lint-%:
	GOBIN='$(CURDIR)/.tools' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv .tools/golangci-lint $@

.tools/nfpm-%:
	GOBIN='$(CURDIR)/.tools' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$*
	mv .tools/nfpm $@

.tools/gotestsum-%:
	GOBIN='$(CURDIR)/.tools' go install gotest.tools/gotestsum@$*
	mv .tools/gotestsum $@

clean:
	rm -rf bin dist .tools
