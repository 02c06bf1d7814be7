# Works with the make 3.81 of macOS, and without a .git folder.

VERSION   ?= $(shell git --git-dir=.git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
FUZZ      ?= .
FUZZTIME  ?= 15s

# How image builds get out, behind a company proxy.
export PROXY    ?= $(or $(HTTPS_PROXY),$(https_proxy))
export NO_PROXY ?= $(no_proxy)
export CA_FILE  ?= $(NODE_EXTRA_CA_CERTS)

# ov must be static, since the fleet mounts it into containers of any image.
GO_BUILD_FLAGS = -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$(VERSION)"
SHA256         = $(shell command -v sha256sum || echo shasum -a 256)

# The same as images.Default(), which a test checks.
AGENT_IMAGE = overstory-agent:$(shell $(SHA256) <Dockerfile.agent | cut -c1-12)
DOCKER_BUILD = docker build --force-rm --network host $(if $(PROXY),$(PROXY_ARGS)) $(DOCKER_BUILD_FLAGS)
PROXY_ARGS = $(foreach name,http_proxy https_proxy HTTP_PROXY HTTPS_PROXY,--build-arg "$(name)=$$PROXY") \
	$(foreach name,no_proxy NO_PROXY,--build-arg "$(name)=$$NO_PROXY")

.PHONY: build demo install test test-beside-engine lint fuzz bench images agent-image-tag dist clean

build:
	CGO_ENABLED=0 go build $(GO_BUILD_FLAGS) -o bin/ov ./cmd/ov

demo: build
	bin/ov demo

# Into GOBIN, by default ~/go/bin.
install:
	CGO_ENABLED=0 go install $(GO_BUILD_FLAGS) ./cmd/ov
	@ov=$$(go list -buildvcs=false -f '{{.Target}}' ./cmd/ov); ln -sf ov "$${ov%/*}/overstory" && echo "installed $$ov, and overstory beside it"

# -count=1, since the test cache cannot see the engine or its images change.
test:
	.ci/with-engine $(MAKE) --no-print-directory test-beside-engine

# The cluster would take CPU from all the other tests, so its own come after them.
# They go a package at a time, since one closes its network.
GO_TEST = go test -race -count=1 -timeout 20m
test-beside-engine:
	$(GO_TEST) -skip '^TestCluster' ./...
	.ci/with-cluster $(GO_TEST) -p 1 -run '^TestCluster' ./fleet/internal/sandbox/kube ./cmd/ov/e2e ./cmd/ovbench

# A cache that checkouts share would report one's findings in another.
lint:
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" golangci-lint run ./...

# go test fuzzes one target at a time. FUZZ chooses some, by their folder or name.
fuzz:
	@grep -rEo --include '*_test.go' '^func Fuzz[A-Za-z]*' api cmd fleet | sed 's|/[^/]*:func | |' | grep -E '$(FUZZ)' | sort | { \
	status=0; while read -r folder target; do echo "$$folder $$target"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s $(FUZZFLAGS) "./$$folder" || status=1; \
	done; exit $$status; }

# OVERSTORY names the program of an installed Overstory, to measure beside the fleet.
bench:
	CGO_ENABLED=0 .ci/with-engine go run ./cmd/ovbench $(if $(OVERSTORY),--overstory "$(OVERSTORY)")

images:
	@set -e; trap 'rm -f images/ca/extra.crt' EXIT; trap 'exit 130' INT TERM; \
	if [ -n "$$CA_FILE" ]; then install -m 644 "$$CA_FILE" images/ca/extra.crt; fi; \
	$(DOCKER_BUILD) -f Dockerfile.agent -t $(AGENT_IMAGE) .; \
	$(DOCKER_BUILD) -f Dockerfile.fleet -t overstory-swarm --build-arg "VERSION=$(VERSION)" .
	@echo "built $(AGENT_IMAGE) and overstory-swarm"

agent-image-tag:
	@echo $(AGENT_IMAGE)

dist:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	mkdir -p "$(DIST)"; cp README.md "$$stage"; ln -s ov "$$stage/overstory"; \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; \
		archive="$(DIST)/ov_$(VERSION)_$${os}_$$arch.tar.gz"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build $(GO_BUILD_FLAGS) -o "$$stage/ov" ./cmd/ov; \
		COPYFILE_DISABLE=1 tar -czf "$$archive" -C "$$stage" ov overstory README.md; \
		echo "$$archive"; \
	done
	@cd "$(DIST)" && $(SHA256) "ov_$(VERSION)"_*.tar.gz >checksums.txt

clean:
	rm -rf bin dist
