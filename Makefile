PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Checks load the settings; keep them away from the data of a real deployment.
SCRATCH := DATABASE_URL= AGENTSETTINGS_HOME=$(CURDIR)/.venv/scratch
# Where third-party programs for tests and benchmarks are installed. Checkouts can share one.
export TEST_TOOLS ?= $(CURDIR)/.tools

.PHONY: install run test test-browser test-postgres test-tools test-external test-faults test-all
.PHONY: test-fuzz test-fuzz-postgres test-package
.PHONY: bench bench-gateway bench-memory bench-sqlite bench-postgres bench-peers
.PHONY: check format docs lock

install: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

run: install
	$(BIN)/agentsettings serve $(ARGS)

# For compose.yaml. Make leaves an existing file alone, as new keys could not read the old data.
.env:
	umask 077 && set -C && for name in POSTGRES_PASSWORD AGENTSETTINGS_SECRET_KEY AGENTSETTINGS_ENCRYPTION_KEY; \
		do echo "$$name=$$(od -v -A n -N 32 -t x1 /dev/urandom | tr -d ' \n')"; done > $@

# Migrating is slow, so most suites make their tables straight from the models. `test-postgres`
# migrates, and so does every real server that a test starts.
test: install
	$(BIN)/pytest --numprocesses 3 --dist worksteal --no-migrations

test-browser: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal --no-migrations -m browser tests/browser

# These test either SQLite, or code that is the same on any database: parsers, the policy, the
# laptop's side, and the messages that the gateway exchanges with servers.
NOT_FOR_POSTGRES := agentsettings/common/* agentsettings/test_settings.py backup/test_releases.py \
	agentsettings/server/test_logs.py agentsettings/server/test_memory.py \
	profiles/policy/* profiles/test_policy.py profiles/test_token_counts.py \
	profiles/formats/test_claude_* profiles/test_new_setting.py \
	governor/runner/* governor/learning/test_drift.py \
	governor/gateway/test_upstream_* governor/gateway/test_odd_servers.py \
	$(patsubst %,governor/gateway/protocol/test_%.py,lists messages prompts resources)

test-postgres: install
	tests/with-postgres $(BIN)/pytest --numprocesses 3 --dist worksteal \
		-m "not (browser or external or fuzz or faults or package or benchmark)" \
		$(patsubst %,--ignore-glob 'tests/%',$(NOT_FOR_POSTGRES))

test-tools:
	PYTHON=$(PYTHON) tests/external/tools/install $(TEST_TOOLS)

test-external: install test-tools
	tests/offline $(BIN)/pytest --numprocesses 2 --dist loadfile --no-migrations \
		-m "external or processes" $(ARGS)

test-fuzz: install
	tests/offline $(BIN)/pytest --numprocesses 2 --no-migrations -m fuzz $(ARGS)

# PostgreSQL refuses more values than SQLite does. One process, so that CI can run it beside a suite.
test-fuzz-postgres: install
	tests/with-postgres $(BIN)/pytest --no-migrations -m fuzz $(ARGS)

test-package: install
	PYTHON=$(PYTHON) tests/package/with-installs tests/offline $(BIN)/pytest -m package tests/package

# On a busy machine, fifty restarts outlast the usual limit for one test.
test-faults: install
	$(BIN)/pytest --numprocesses 3 --dist loadgroup -m faults -o faulthandler_timeout=1800 $(ARGS)

test-all: test test-postgres test-fuzz test-fuzz-postgres test-browser test-external
test-all: test-package test-faults

# On a busy machine, a thousand runs outlast the usual limit for one test.
BENCHMARKS := -m benchmark -o faulthandler_timeout=1800

# A missed limit on one database does not cost the figures for the other.
bench:
	$(MAKE) --keep-going bench-sqlite bench-postgres

bench-gateway:
	$(MAKE) bench ARGS="-k 'gateway and not memory' $(ARGS)"

bench-memory:
	$(MAKE) bench-sqlite ARGS="-k 'gateway and memory' $(ARGS)"

bench-sqlite: install
	tests/offline $(BIN)/pytest $(BENCHMARKS) tests/benchmarks $(ARGS)

bench-postgres: install
	TEST_FSYNC=on tests/with-postgres $(BIN)/pytest $(BENCHMARKS) \
		tests/benchmarks/scale tests/benchmarks/gateway/test_kinds.py $(ARGS)

# Needs uv.
bench-peers:
	tests/benchmarks/tools/install $(TEST_TOOLS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(SCRATCH) $(BIN)/mypy
	$(BIN)/lint-imports
	$(SCRATCH) $(BIN)/python manage.py makemigrations --check --dry-run

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: install
	$(SCRATCH) $(BIN)/python docs/generate.py

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11.5 \
		--no-header --no-annotate --quiet --output-file requirements.lock
