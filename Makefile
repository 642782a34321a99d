VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
ARCH    ?= $(shell go env GOARCH)
BINDIR  ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)

# What `make dist` and `make push` build for.
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
RELEASE   ?= dist/release

# What upgrades are tested from, and the exported packages are compared with.
LAST_RELEASE := c8a2b57
EXPORTED     := transfer checkpoint rebind

OLDEST_KUBE := 1.30.3

ROUNDS   ?= 200
ACTIONS  ?= 500
SEED     ?= 1
FUZZTIME ?= 1m
BENCH    ?= wan links lan devices release slowdisk passes neighbour scale overhead load volumes downtime clusters tracking trackeddevice trackedscale

# These groups of benchmarks need the test cluster.
ON_CLUSTER := load volumes downtime clusters tracking trackeddevice trackedscale

# Every build uses the same settings, so that all share Go's cache.
export CGO_ENABLED := 0
BUILD := go build -trimpath -ldflags '-s -w -X volume-mover/internal/version.stamped=$(VERSION)'
# mover-agent is for Linux only.
programs = $(if $(filter linux%,$1),./cmd/...,./cmd/mover-ctl)
# Under these names mover-ctl is a kubectl plugin, and its completion.
link_plugin = for link in kubectl-mover kubectl_complete-mover; do ln -sf mover-ctl $1/$$link; done
IMAGE_DIRS = $(addprefix dist/,$(filter linux-%,$(PLATFORMS)))
RACE = $(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 go test -race,go test) -trimpath
# These run goroutines side by side. The rest need all of Kubernetes' client, which is slow to build once more.
RACED := ./checkpoint/... ./transfer/... ./test/... ./internal/agent ./internal/cli/direct ./internal/cli/follow ./internal/progress

LINT           := bin/tools/golangci-lint-v2.12.2
CONTROLLER_GEN := bin/tools/controller-gen-v0.22.0
APIDIFF_AT     := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF        := bin/tools/apidiff-$(APIDIFF_AT)

RELEASED := bin/release-$(LAST_RELEASE)
# Begins a recipe that has the last release's source in $$source.
unpack_release = set -e; \
	git cat-file -e '$(LAST_RELEASE)^{commit}' || \
		{ echo 'this clone lacks the last release, commit $(LAST_RELEASE); run git fetch --unshallow' >&2; exit 1; }; \
	source=$$(mktemp -d); trap 'rm -rf "$$source"' EXIT; \
	git archive $(LAST_RELEASE) | tar -x -C "$$source"; mkdir -p $(RELEASED)

.PHONY: build install image push dist FORCE demo demo-cluster demo-shell test test-root chaos fuzz e2e e2e-guards e2e-full bench bench-quick lint generate clean
.PHONY: last-release model apidiff neighbours

build: ## Write mover-ctl and mover-agent to bin/
	$(BUILD) -o bin/ $(call programs,$(shell go env GOOS))

install: build ## Copy them to BINDIR, with the kubectl plugin
	install -d '$(BINDIR)'
	install bin/mover-* '$(BINDIR)'
	$(call link_plugin,'$(BINDIR)')

$(addprefix dist/,$(sort $(PLATFORMS) linux-$(ARCH))): dist/%: FORCE
	GOOS=$(firstword $(subst -, ,$*)) GOARCH=$(lastword $(subst -, ,$*)) $(BUILD) -o $@/ $(call programs,$*)

image: dist/linux-$(ARCH) ## Write dist/image.tar, tagged volume-mover:dev
	go run -trimpath ./tools/image -docker dist/image.tar $<

push: $(if $(IMAGE),$(IMAGE_DIRS)) ## Push the image, for all its architectures, as IMAGE=REGISTRY/NAME:TAG
	@go run -trimpath ./tools/image -push -tag "$$IMAGE" $(IMAGE_DIRS)

dist: $(addprefix dist/,$(PLATFORMS)) ## Write an archive for each of PLATFORMS, the image and their checksums to RELEASE
	mkdir -p '$(RELEASE)' && rm -rf '$(RELEASE)'/volume-mover-*
	set -e; for platform in $(PLATFORMS); do \
		name=volume-mover-$(VERSION)-$$platform; dir='$(RELEASE)'/$$name; \
		mkdir "$$dir"; cp -R dist/$$platform/mover-* README.md docs deploy "$$dir"; rm "$$dir"/deploy/daemonset/*.go; \
		case $$platform in windows-*) ;; *) $(call link_plugin,"$$dir") ;; esac; \
		tar -C '$(RELEASE)' -czf "$$dir.tar.gz" $$name; rm -r "$$dir"; \
	done
	go run -trimpath ./tools/image -oci '$(RELEASE)/volume-mover-$(VERSION)-image.tar' $(IMAGE_DIRS)
	cd '$(RELEASE)' && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) volume-mover-* >SHA256SUMS

demo: build ## Copy a directory (DIR=) between two agents, killing one on the way
	@go run -trimpath ./tools/demo -bin bin -dir "$$DIR"

demo-cluster: build image ## As root: move a volume on a three-node test cluster
	@test/testbed/demo

demo-shell: build image ## As root: a shell on that cluster, or with CLUSTERS=2 on two, to follow the guides in
	@test/testbed/demo shell

test: ## Everything that needs neither root nor a cluster
	go test -trimpath -vet=off -count=1 $(filter-out $(shell go list $(RACED)),$(shell go list ./...))
	$(RACE) -vet=off -count=1 -timeout 30m $(RACED)

test-root: ## As root: real volumes, disk faults, power cuts and firewalls
	go test -trimpath -vet=off -tags root -count=1 -timeout 30m -p 1 -run '^TestRoot' -v \
		./transfer/internal/tracker ./transfer/internal/mirror ./test/system

chaos: ## ROUNDS of random edits and faults from a SEED, and a 10-minute outage; as root, of devices too
	go test -trimpath $(if $(filter 0,$(shell id -u)),-tags root) -count=1 -timeout 0 -run 'Chaos|OneFault' -v ./test/system -rounds $(ROUNDS) -seed $(SEED) -outage 10m

fuzz: ## Fuzz each decoder for FUZZTIME
	for package in ./checkpoint ./transfer/internal/lanes ./transfer/internal/wire; do \
		go test -trimpath -run '^$$' -fuzz . -fuzztime $(FUZZTIME) $$package || exit; \
	done

last-release: $(RELEASED)/image.tar ## Build LAST_RELEASE from Git: its programs and image, in bin/last-release
	@ln -sfn $(notdir $(RELEASED)) bin/last-release

$(RELEASED)/image.tar:
	$(unpack_release); \
		env -u MAKEFLAGS make -C "$$source" VERSION=$(LAST_RELEASE) dist/linux-$(ARCH); \
		cp "$$source"/dist/linux-$(ARCH)/* $(RELEASED); \
		go run -C "$$source" -trimpath ./tools/image -tag volume-mover:last-release -docker image.tar dist/linux-$(ARCH); \
		mv "$$source/image.tar" $@

e2e: build image last-release ## As root: the tests on a real cluster
	test/testbed/with-cluster go test -trimpath -vet=off -tags e2e -count=1 -timeout 90m -parallel 4 -v ./test/e2e $(E2E_FLAGS)

e2e-guards: ## As root: the tests that replace nodes, and those of the guides, on a cluster of their own
	TESTBED_NAME=guards $(MAKE) e2e E2E_FLAGS="-disposable -run '^TestGuarded|^TestGuides' $(E2E_FLAGS)"

e2e-full: dist/windows-amd64 neighbours ## The same, with the long tests and every case, and again on OLDEST_KUBE
	$(MAKE) e2e E2E_FLAGS="-full -timeout 4h $(E2E_FLAGS)"
	$(MAKE) e2e-guards E2E_FLAGS="-full $(E2E_FLAGS)"
	TESTBED_NAME=oldest TESTBED_KUBE=$(OLDEST_KUBE) $(MAKE) e2e e2e-guards

neighbours: ## Build the other projects' controllers that e2e-full runs
	mkdir -p bin
	test/testbed/neighbours bin/neighbours

model: ## As root: ACTIONS drawn at random from a SEED, on a real cluster
	$(MAKE) e2e E2E_FLAGS="-full -run 'TestModel|TestTwoClusters/Model' -timeout 0 -actions $(ACTIONS) -seed $(SEED) $(E2E_FLAGS)"

bench: build image last-release bin/tools/bench ## As root: measure the groups in BENCH beside rsync, and rewrite docs/performance.md
	$(if $(filter-out $(ON_CLUSTER),$(BENCH)),bin/tools/bench -write $(BENCH_FLAGS) $(filter-out $(ON_CLUSTER),$(BENCH)))
	$(if $(filter $(ON_CLUSTER),$(BENCH)),test/testbed/with-cluster bin/tools/bench -write $(BENCH_FLAGS) $(filter $(ON_CLUSTER),$(BENCH)))

bench-quick: build last-release bin/tools/bench ## As root: one run of each case but the cluster's, on smaller volumes
	bin/tools/bench -quick -runs 1 $(BENCH_FLAGS) $(filter-out $(ON_CLUSTER),$(BENCH))

.PHONY: bin/tools/bench
bin/tools/bench:
	go build -trimpath -o $(@D)/ ./bench ./transfer/internal/tracker/track

# The linter's cache holds paths, and under -trimpath would answer with those of another checkout.
lint: export GOLANGCI_LINT_CACHE := $(abspath bin/tools/lint-cache)
lint: apidiff $(LINT) $(CONTROLLER_GEN) ## The exported API, formatting, vet, golangci-lint, and stale generated files
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go mod tidy -diff
	go vet -trimpath -tags e2e,root ./...
	GOFLAGS="$$GOFLAGS -trimpath" $(LINT) run
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
		$(CONTROLLER_GEN) object crd paths=./internal/api output:crd:dir="$$fresh/crds" output:object:dir="$$fresh" && \
		diff -r "$$fresh/crds" deploy/daemonset/crds && diff "$$fresh"/zz_*.go internal/api/zz_*.go && \
		go run -trimpath ./tools/reference | diff - docs/commands.md || { echo "run make generate"; exit 1; }

# apidiff exits with 0 whatever it finds.
apidiff: $(APIDIFF) $(EXPORTED:%=$(RELEASED)/%.api) ## Fail if an exported package has broken with LAST_RELEASE
	@for package in $(EXPORTED); do \
		broken=$$(GOFLAGS="$$GOFLAGS -trimpath" $(APIDIFF) -incompatible $(RELEASED)/$$package.api ./$$package) || exit; \
		test -z "$$broken" || { printf '%s is not compatible with $(LAST_RELEASE):\n%s\n' $$package "$$broken"; exit 1; }; \
	done

$(RELEASED)/%.api: $(APIDIFF)
	$(unpack_release); \
		(cd "$$source" && GOFLAGS="$$GOFLAGS -trimpath" $(abspath $(APIDIFF)) -w api ./$*); \
		mv "$$source/api" $@

generate: $(CONTROLLER_GEN) ## Rewrite the CRDs and deep copies from internal/api, and docs/commands.md
	$(CONTROLLER_GEN) object crd paths=./internal/api output:crd:dir=deploy/daemonset/crds
	go run -trimpath ./tools/reference >docs/commands.md

clean:
	rm -rf bin dist

$(LINT):
	GOBIN=$(abspath $(@D)) go install -trimpath github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv $(@D)/golangci-lint $@

$(CONTROLLER_GEN):
	GOBIN=$(abspath $(@D)) go install -trimpath sigs.k8s.io/controller-tools/cmd/controller-gen@$(lastword $(subst -, ,$@))
	mv $(@D)/controller-gen $@

$(APIDIFF):
	GOBIN=$(abspath $(@D)) go install -trimpath golang.org/x/exp/cmd/apidiff@$(APIDIFF_AT)
	mv $(@D)/apidiff $@
