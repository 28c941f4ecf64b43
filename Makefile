# Needs Go, python3 and make. Every other tool is pinned, and installed under .tools.

TOOLS := $(CURDIR)/.tools
VENV := $(TOOLS)/venv/bin
NODE := $(TOOLS)/node-oldest/bin/node
SOURCES = find $(1) -name '.?*' -prune -o -name node_modules -prune -o $(2) -print

# CI gives its own flags, and so runs the slow tests too. Go compiles a third faster with no DWARF or inlining.
GO_TEST_FLAGS ?= $(if $(FULL_MATRIX),-timeout=60m,-short -timeout=20m -p 4 -gcflags='all=-dwarf=false -l')
PYTEST_FLAGS ?= -n 3 $(if $(FULL_MATRIX),,-m "not slow")
# The seed of the property tests; 0 draws a new one.
RAPID_SEED ?= 1
FUZZ_TIME ?= 20s
BENCH_FLAGS ?=

.DEFAULT_GOAL := build

# Go's race detector needs a C compiler.
ifeq ($(shell command -v $$(go env CC)),)
test-go: export CC := $(TOOLS)/gcc/bin/gcc
test-go: export CGO_ENABLED := 1
test-go: tools-gcc
endif

.PHONY: build dist tools pins test test-go test-node test-python test-guest test-systemd test-cluster
.PHONY: lint lint-go lint-python lint-js lint-types lint-chart format fuzz bench clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/kern-kernel ./cmd/kern-router

# A binary and a wheel for each processor. The wheel's binary is the same file, and the npm package has both.
dist: tools-venv tools-node-oldest
	rm -rf dist
	for arch in amd64 arm64; do \
		GOARCH=$$arch $(VENV)/hatchling build --target wheel && \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags='-s -w' \
			-o dist/kern-kernel-linux-$$arch ./cmd/kern-kernel && \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags='-s -w' \
			-o dist/kern-router-linux-$$arch ./cmd/kern-router || exit; \
	done
	cp LICENSE dist
	python3 scripts/notices.py > dist/THIRD-PARTY-NOTICES.txt
	python3 scripts/notices.py kern-router > dist/THIRD-PARTY-NOTICES-kern-router.txt
	cd clients/node && KERN_KERNEL_DIST=dist PATH="$(dir $(NODE)):$$PATH" npm pack --silent --pack-destination ../../dist
	cd dist && sha256sum kern* > SHA256SUMS

tools:
	@python3 scripts/tools.py

tools-%:
	@python3 scripts/tools.py $*

# Run after editing scripts/*.in or package.json.
pins: tools
	for name in requirements agents; do \
		$(VENV)/uv pip compile -q --universal --python-version 3.11 --no-annotate \
			--custom-compile-command "make pins" scripts/$$name.in -o scripts/$$name.txt || exit; \
	done
	cp package.json package-lock.json $(TOOLS)/npm
	cd $(TOOLS)/npm && PATH="$(dir $(NODE)):$$PATH" npm install --package-lock-only \
		--omit-lockfile-registry-resolved --no-audit --no-fund
	cp $(TOOLS)/npm/package-lock.json .

# The parts overlap, as each spends much of its time waiting.
test: tools
	@$(MAKE) --no-print-directory --keep-going --jobs --output-sync=target test-go test-node test-python

# `lint` runs vet, and compiles the packages that have no test of their own. The longest starts first.
test-go: tools
	RAPID_SEED=$(RAPID_SEED) go test -race -vet=off $(GO_TEST_FLAGS) ./warmbox \
		$$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...)

test-node: tools
	$(NODE) --test --test-reporter=spec $$($(call SOURCES,.,-name '*.test.*js'))

test-python: tools
	$(VENV)/python -m pytest $(PYTEST_FLAGS)

# The limits under cgroup v2, in an emulated guest. They need Debian's qemu-system-x86 and busybox-static.
test-guest: build tools-venv tools-guest-kernel
	tests/guest/boot tests/guest/limits.py

# The same with systemd, and deploy's unit. It also needs dbus-user-session, and CI does not run it.
test-systemd: build tools-venv tools-guest-kernel
	tests/guest/boot --systemd tests/guest/systemd.py deploy/kern-kernel.service

# The images and the Helm chart, on two emulated nodes. It needs root, buildah and mmdebstrap too, and CI does not run it.
test-cluster: tools
	python3 tests/cluster/cluster.py test

lint: lint-go lint-python lint-js lint-types lint-chart

# The linter's cache records paths, so one that checkouts share misreports once a checkout has gone.
lint-go: export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache
# As in `build`, so that Go compiles each package once.
lint-go: export CGO_ENABLED := 0
lint-go: export GOFLAGS := -trimpath
# Collecting garbage less often saves the linter much of its time.
lint-go: export GOGC := 300
lint-go: tools
	@unformatted=$$(gofmt -l $$($(call SOURCES,.,-name '*.go'))) && test -z "$$unformatted" || \
		{ echo "run 'make format' for: $$unformatted"; exit 1; }
	go mod tidy -diff
	$(TOOLS)/golangci-lint/bin/golangci-lint run

lint-python: tools
	$(VENV)/ruff check
	$(VENV)/ruff format --check

lint-js: tools
	$(NODE) node_modules/eslint/bin/eslint.js --max-warnings 0

lint-chart: tools
	$(TOOLS)/helm/bin/helm lint --quiet --strict deploy/helm/kern-kernel --kube-version 1.34.3 --set image.repository=image

lint-types: tools
	$(VENV)/mypy
	for config in $$($(call SOURCES,.,-name tsconfig.json)); do \
		$(NODE) node_modules/typescript/bin/tsc -p $$config || exit; \
	done

format: tools
	gofmt -w $$($(call SOURCES,.,-name '*.go'))
	go mod tidy
	$(VENV)/ruff check --fix-only
	$(VENV)/ruff format

# Runs every fuzz target in turn, each for FUZZ_TIME.
fuzz: tools
	@for package in $$(go list ./...); do \
		targets=$$(go test -list '^Fuzz' $$package) || exit; \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) \
				-fuzzminimizetime 50x $$package || exit; \
		done; \
	done

bench: build tools tools-xeus
	go run ./bench $(BENCH_FLAGS)

clean:
	rm -rf bin dist clients/node/bin
