GO            ?= go
GOLANGCI_LINT ?= golangci-lint
FUZZTIME      ?= 60s
PREFIX        ?= /usr/local
ENGINES_ROOT  ?= /var/cache/drover-engines

# One static binary, and one build cache for it and for the tests.
export CGO_ENABLED := 0

ifdef UPSTREAM
# Tests run in their own directories, so a relative path would not do.
export NOMAD_UPSTREAM := $(shell path=$$(command -v "$(UPSTREAM)") && realpath "$$path")
ifeq ($(NOMAD_UPSTREAM),)
$(error UPSTREAM=$(UPSTREAM) is not a program)
endif
endif

.PHONY: build install dist portable demo docs test engines race crash fuzz lint regression takeover soak soak-patches everyday bench rebase help

build: ## Build the static binary bin/nomad
	$(GO) build -o bin/nomad ./command/nomad

install: build ## Copy it to DESTDIR/PREFIX/bin (PREFIX is /usr/local)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/nomad "$(DESTDIR)$(PREFIX)/bin/nomad"

dist: ## Build archives, packages and checksums in dist/; PLATFORMS='linux/amd64 ...' picks some
	$(GO) run ./packaging/dist $(PLATFORMS)

portable: ## Check in seconds that the code compiles for each of dist's platforms
	$(GO) run ./packaging/dist -typecheck $(PLATFORMS)

demo: build ## Run a job on a dev agent, then clean up
	@scripts/demo

docs: ## Rewrite the generated pages of docs/reference
	$(GO) test -run '^TestReferencePage' ./jobspec/explain ./client/taskenv ./agent ./agent/config ./agent/telemetry ./command -rewrite-docs

test: ## Run the tests; UPSTREAM=path adds comparisons with upstream
	$(GO) test $(ARGS) ./...

ON_ENGINES = DROVER_NEW_ENGINES=1 NOMAD_BINARY="$(CURDIR)/bin/nomad" $(GO) test -count=1 -exec '"$(CURDIR)/scripts/with-root" "$(abspath $(ENGINES_ROOT))"' $(ARGS)

engines: build ## Run the container tests on Debian 13's engines, kept in ENGINES_ROOT; needs root and mmdebstrap
	scripts/engines-root "$(ENGINES_ROOT)"
	$(ON_ENGINES) ./client/driver/container ./regression/containers
	$(ON_ENGINES) -run 'Container|EveryDriver' ./regression/access ./regression/around ./regression/csinode ./regression/fields
	$(ON_ENGINES) -run 'Docker|Podman' -tags regression ./regression

# One thread: in virtual time, two that fire timers at once crash the detector (Go 1.26).
race: ## Run the unit tests under the race detector, which needs a C compiler
	CGO_ENABLED=1 $(GO) test -race -cpu 1 -parallel 4 -timeout 30m $(ARGS) $$($(GO) list ./... | grep -v /regression)

crash: ## Break real agents for 200 rounds, and look for leaks after 10,000 tasks; needs root
	$(GO) test ./regression/crash -count=1 -v -timeout 3h -rounds=200 -tasks=10000 $(ARGS)

fuzz: ## Fuzz each reader and admission for FUZZTIME (60s); FUZZ=word picks targets
	@set -e; targets=$$(grep -roE --include='*_test.go' '^func Fuzz\w*$(FUZZ)\w*' . | sed 's/:func /:/'); \
	test -n "$$targets" || { echo 'No fuzz target matches $(FUZZ).'; exit 1; }; \
	for target in $$targets; do \
		echo "$$target"; \
		$(GO) test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(ARGS) "$$(dirname "$$target")"; \
	done

lint: ## Run golangci-lint
	$(GOLANGCI_LINT) run ./...

regression: ## Show each fault fixed, and back without its patch; UPSTREAM=path and OLDER=path add upstream
	@$(GO) run ./regression/runner -upstream="$(NOMAD_UPSTREAM)" -older="$(OLDER)" $(ARGS)

takeover: ## Take over live clusters of UPSTREAM=path; needs root
	$(if $(NOMAD_UPSTREAM),,$(error make takeover needs UPSTREAM=path))
	$(GO) test -tags regression -count=1 -timeout 20m $(ARGS) ./regression/takeover

soak: ## Simulate 1,000 seeded histories; SEEDS=n and ARGS=-first=n pick others
	$(GO) test ./regression/sim -run TestSeeds -count=1 -timeout=0 -v -seeds=$(or $(SEEDS),1000) $(ARGS)

soak-patches: ## Show that the simulation catches each reversed patch within its reach
	$(GO) test ./regression/sim -run TestReversedPatches -count=1 -timeout=0 -v -reversed $(ARGS)

everyday: ## Run on UPSTREAM=path the everyday scenarios that make test runs on Drover
	$(if $(NOMAD_UPSTREAM),,$(error make everyday needs UPSTREAM=path))
	NOMAD_BINARY="$(NOMAD_UPSTREAM)" $(GO) test $(ARGS) ./regression/everyday

bench: build ## Measure Drover; UPSTREAM=path adds upstream and the ratios
	@$(GO) run ./regression/bench -drover=bin/nomad -upstream="$(NOMAD_UPSTREAM)" $(ARGS)

rebase: ## Report what a newer release, UPSTREAM=path, changes for Drover
	$(if $(NOMAD_UPSTREAM),,$(error make rebase needs UPSTREAM=path))
	$(GO) run ./regression/rebase -upstream="$(NOMAD_UPSTREAM)" $(ARGS)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' $(firstword $(MAKEFILE_LIST))
	@echo 'ARGS passes flags to test, engines, race, crash, fuzz, regression, soak, everyday, bench and rebase.'
