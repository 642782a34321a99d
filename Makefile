VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
ARCH    ?= $(shell go env GOARCH)
BINDIR  ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)

ROUNDS   ?= 200
SEED     ?= 1
FUZZTIME ?= 1m
BENCH    ?= wan lan passes neighbour scale downtime

# Every build uses the same settings, so that all share Go's cache.
export CGO_ENABLED := 0
BUILD := go build -trimpath -ldflags '-s -w -X volume-mover/internal/version.stamped=$(VERSION)'
# mover-agent is for Linux only.
PROGRAMS = $(if $(filter linux,$(shell go env GOOS)),./cmd/...,./cmd/mover-ctl)
RACE = $(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 go test -race,go test) -trimpath

LINT           := bin/tools/golangci-lint-v2.12.2
CONTROLLER_GEN := bin/tools/controller-gen-v0.22.0

.PHONY: build install image demo demo-cluster test test-root chaos fuzz e2e e2e-full bench bench-quick lint generate clean

build: ## Write mover-ctl and mover-agent to bin/
	$(BUILD) -o bin/ $(PROGRAMS)

install: build ## Copy them to BINDIR
	install -d '$(BINDIR)'
	install bin/mover-* '$(BINDIR)'

image: ## Write dist/image.tar, tagged volume-mover:dev
	GOOS=linux GOARCH=$(ARCH) $(BUILD) -o dist/linux-$(ARCH)/ ./cmd/...
	go run -trimpath ./tools/image -o dist/image.tar -arch $(ARCH) dist/linux-$(ARCH)/mover-agent dist/linux-$(ARCH)/mover-ctl

demo: build ## Copy a directory (DIR=) between two agents, killing one on the way
	@go run -trimpath ./tools/demo -bin bin -dir "$$DIR"

demo-cluster: build image ## As root: move a volume on a three-node test cluster
	@test/testbed/demo

test: ## Everything that needs neither root nor a cluster
	$(RACE) -vet=off -count=1 ./...

test-root: ## As root: real volumes, disk faults, power cuts and firewalls
	go test -trimpath -vet=off -tags root -count=1 -timeout 30m -run '^TestRoot' -v ./test/system

chaos: ## ROUNDS of random edits and faults from a SEED, and a 10-minute outage
	go test -trimpath -count=1 -timeout 0 -run 'Chaos|OneFault' -v ./test/system -rounds $(ROUNDS) -seed $(SEED) -outage 10m

fuzz: ## Fuzz each decoder for FUZZTIME
	for package in ./checkpoint ./transfer/internal/lanes ./transfer/internal/wire; do \
		go test -trimpath -run '^$$' -fuzz . -fuzztime $(FUZZTIME) $$package || exit; \
	done

e2e: build image ## As root: the tests on a real cluster
	test/testbed/with-cluster go test -trimpath -vet=off -tags e2e -count=1 -timeout 90m -parallel 4 -v ./test/e2e $(E2E_FLAGS)

e2e-full: ## The same, with every case of each sweep
	$(MAKE) e2e E2E_FLAGS="-full $(E2E_FLAGS)"

bench: build image bin/tools/bench ## As root: measure the groups in BENCH beside rsync, and rewrite docs/performance.md
	$(if $(filter-out downtime,$(BENCH)),bin/tools/bench -write $(BENCH_FLAGS) $(filter-out downtime,$(BENCH)))
	$(if $(filter downtime,$(BENCH)),test/testbed/with-cluster bin/tools/bench -write $(BENCH_FLAGS) downtime)

bench-quick: build bin/tools/bench ## As root: one run of each case but the cluster's, on smaller volumes
	bin/tools/bench -quick -runs 1 $(BENCH_FLAGS) $(filter-out downtime,$(BENCH))

.PHONY: bin/tools/bench
bin/tools/bench:
	go build -trimpath -o $@ ./bench

lint: $(LINT) $(CONTROLLER_GEN) ## Formatting, vet, golangci-lint, and stale generated files
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go mod tidy -diff
	go vet -trimpath -tags e2e,root ./...
	GOFLAGS="$$GOFLAGS -trimpath" $(LINT) run
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
		$(CONTROLLER_GEN) object crd paths=./internal/api output:crd:dir="$$fresh/crds" output:object:dir="$$fresh" && \
		diff -r "$$fresh/crds" deploy/daemonset/crds && diff "$$fresh"/zz_*.go internal/api/zz_*.go || { echo "run make generate"; exit 1; }

generate: $(CONTROLLER_GEN) ## Rewrite the CRDs and deep copies from internal/api
	$(CONTROLLER_GEN) object crd paths=./internal/api output:crd:dir=deploy/daemonset/crds

clean:
	rm -rf bin dist

$(LINT):
	GOBIN=$(abspath $(@D)) go install -trimpath github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv $(@D)/golangci-lint $@

$(CONTROLLER_GEN):
	GOBIN=$(abspath $(@D)) go install -trimpath sigs.k8s.io/controller-tools/cmd/controller-gen@$(lastword $(subst -, ,$@))
	mv $(@D)/controller-gen $@
