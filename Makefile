# Take the first Python for which every dependency has a wheel, or else the first that is new enough.
# pyavt has none past 3.14, and before macOS 13, which is Darwin 22, google-re2 has none past 3.12.
NEWEST_WITH_WHEELS := $(if $(filter Darwin_20.% Darwin_21.%,$(shell uname -s)_$(shell uname -r)),12,14)
PYTHON ?= $(shell for newest in $(NEWEST_WITH_WHEELS) 99; do \
	for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $$newest))" 2>/dev/null \
	&& echo $$name && break 2; done; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --prefer-binary
BUILD_INPUTS := pyproject.toml viewer/hatch_build.py viewer/web/package-lock.json $(shell find viewer/web/src -type f)
GENERATOR := viewer/web/generator
GENERATE_API_TYPES := $(BIN)/python $(GENERATOR)/describe_api.py >$(GENERATOR)/openapi.json \
	&& $(GENERATOR)/node_modules/.bin/openapi-typescript $(GENERATOR)/openapi.json --output viewer/web/src/api/schema.ts
GRAFANA_DATA := tests/support/stack/grafana_data/node_modules

.PHONY: up demo install test test-soak test-browsers test-portable test-stack faults lint bench dashboards docs api-types fuzz

up: install
	@$(BIN)/agenttrail up $(ARGS)

demo: install
	@$(BIN)/agenttrail demo $(ARGS)

install: .venv/installed

# Many tests wait for other processes, so four workers keep two cores busy.
# With `worksteal`, neighbouring tests mostly go to one worker, which then makes their shared fixtures once.
test:
	@$(MAKE) --no-print-directory --silent --jobs=2 .venv/installed-dev $(if $(shell command -v npm),$(GRAFANA_DATA))
	$(BIN)/pytest --numprocesses=4 --dist=worksteal -m "not soak" $(ARGS)

test-soak: .venv/installed-dev
	$(BIN)/pytest --numprocesses=3 -m soak $(ARGS)

test-browsers: .venv/installed-browsers
	.ci/isolated tests/browsers/real_*.py $(ARGS)

# These need no program that a Mac lacks. The few among them that are marked `linux` are skipped elsewhere.
PORTABLE := tests/core tests/shippers tests/cli/test_commands.py tests/test_installing.py \
	tests/collector/sessions tests/collector/alerts tests/collector/store/test_store.py \
	$(patsubst %,tests/collector/receivers/test_%.py,overload receivers) \
	$(patsubst %,tests/pty_bridge/test_%.py,delivery linking relay)

test-portable: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 $(PORTABLE) $(ARGS)

test-stack: .venv/installed-dev
	$(BIN)/pytest tests/stack/real_containers.py $(ARGS)

faults: .venv/installed-dev
	FAULTS=$(or $(FAULTS),1000) $(BIN)/pytest --quiet --capture=no tests/faults

FUZZ_INPUT ?= .fuzz/corpus

fuzz: .venv/installed-dev
	$(INSTALL) atheris
	@mkdir -p .fuzz/corpus
	PYTHONPATH=tests $(BIN)/python tests/fuzz/fuzz.py -max_total_time=600 -len_control=0 -max_len=512 -timeout=60 \
		-artifact_prefix=.fuzz/ $(ARGS) $(FUZZ_INPUT)

lint: .venv/installed-dev $(GENERATOR)/node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports
	npm --prefix viewer/web run check
	$(GENERATE_API_TYPES) --check || { echo "The front end's API types are stale. Run: make api-types"; exit 1; }

bench: .venv/installed-bench
	$(BIN)/python benchmarks $(ARGS)

dashboards: .venv/installed-dev
	PYTHONPATH=grafana $(BIN)/python -m agenttrail_dashboards grafana

docs: .venv/installed-dev
	$(BIN)/python docs/harness_tables.py

api-types: .venv/installed-dev $(GENERATOR)/node_modules
	$(GENERATE_API_TYPES)

%/node_modules: %/package-lock.json
	npm --prefix $* ci --include=dev --ignore-scripts --no-audit --no-fund
	@touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "agenttrail needs Python 3.11 or newer. Name one: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILD_INPUTS) | $(BIN)/pip
	@echo "Installing into .venv; the first time takes about a minute."
	$(INSTALL) --editable .
	@touch $@

# Most of the development tools' modules are never imported, so Python is left to compile those that are.
.venv/installed-dev: $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) --no-compile --editable '.[dev]'
	@touch .venv/installed $@

.venv/installed-browsers: .venv/installed-dev
	$(INSTALL) --editable '.[dev,browsers]'
	@touch $@

.venv/installed-bench: .venv/installed-dev
	$(INSTALL) --editable '.[dev,bench]'
	-@$(BIN)/python -m compileall -qq -j0 .venv/lib
	@touch $@
