GOLANGCI_LINT := .tools/golangci-lint-v2.15.0

# `make test PKG=./cmd/stagefs RUN=TestX` runs some tests, without the race detector unless RACE=1.
PKG ?= ./...
RUN ?=
RACE ?= $(if $(RUN),,1)
TESTFLAGS ?=
test_build := -tags failpoints $(if $(filter 1,$(RACE)),-race)
test_binary := $(CURDIR)/.tools/test$(if $(filter 1,$(RACE)),-race)/stagefs

.PHONY: build test lint clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/stagefs ./cmd/stagefs

test:
	@scripts/setup test
	@[ "$$(id -u)" = 0 ] || sudo true
	$(if $(filter ./... ./cmd%,$(PKG)),go build $(test_build) -o '$(test_binary)' ./cmd/stagefs)
	STAGEFS_TEST_BINARY='$(test_binary)' go test $(test_build) -exec "'$(CURDIR)/scripts/unprivileged'" \
		-vet=off -count=1 -timeout 40m $(if $(RUN),-run '$(value RUN)') $(TESTFLAGS) $(PKG)

lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run

.tools/golangci-lint-%:
	GOBIN='$(CURDIR)/.tools' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv .tools/golangci-lint $@

clean:
	rm -rf bin dist .tools
