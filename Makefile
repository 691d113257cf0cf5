# make run [SUITE=name|file] [TESTBED=name|file] [ARGS=flags]; "make help" lists the rest.
# With LIST=1 a target only prints the system packages that it would install.

PYTHON ?= python3
BIN := .venv/bin
OFFPATH := $(BIN)/offpath
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -C wheel.cmake=false -e
CPP_FILES = $(shell find apps lib paths bench tests examples -name '*.[ch]' -o -name '*.[ch]pp')

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help run build kvs replication actors active pool test test-core test-arm64 test-arm64-all lint format lab plots peers clean
.PHONY: packages programs agent micro router cpp-tests

help:
	@echo 'make run        set up, measure this machine (or TESTBED=file), write a plan and a report'
	@echo 'make build      build everything; the command is $(OFFPATH)'
	@echo 'make kvs        build the key-value store; the program is $(BIN)/offpath-kvs'
	@echo 'make replication  build file replication; the program is $(BIN)/offpath-replication'
	@echo 'make actors     build the actor applications: paxos-kv, transactions and analytics'
	@echo 'make active     build active messages: offpath compile, hash-table and btree'
	@echo 'make pool       build packet pipelines: offpath pool, and its six applications'
	@echo 'make test       the tests; test-core leaves out the lab, arm64 and packaging'
	@echo 'make test-arm64-all  the C++ tests of the applications too, on arm64'
	@echo 'make lint       ruff, mypy, clang-format and clang-tidy; format applies the formatters'
	@echo 'make lab        measure two Soft-RoCE guests'
	@echo 'make plots      redraw everything in results/'
	@echo 'make peers      compare with UCX, sockperf, iperf3, perftest, testpmd, Redis, memcached, rsync and CAF'
	@echo 'LIST=1          only print the system packages that a target would install'

# Only a suite with compute or accel tables needs offpath-micro and its libraries.
MICRO := $(if $(SUITE),$(shell grep -qsE '^\s*\[\[?\s*(compute|accel)\s*\]' \
  "configs/suites/$(SUITE).toml" "$(SUITE)" && echo micro))
MICRO := $(if $(filter full full-short,$(SUITE)),micro,$(MICRO))

run: PACKAGES := python core $(if $(MICRO),compute dpdk)
build: PACKAGES := python core compute dpdk apps replication actors active pool
kvs: PACKAGES := python core apps
replication: PACKAGES := python core apps replication
actors: PACKAGES := python core apps actors
active: PACKAGES := python core apps dpdk active
pool: PACKAGES := python core apps compute dpdk pool
test-core: PACKAGES := python core test sanitizers compute apps replication actors
test: PACKAGES := python core test sanitizers compute dpdk apps replication actors active pool \
  switch capture arm64 lab
test-arm64: PACKAGES := core test compute apps arm64
test-arm64-all: PACKAGES := core active arm64
lint format: PACKAGES := python core test compute dpdk apps replication actors active pool lint
lab: PACKAGES := python core lab
peers: PACKAGES := python core compute dpdk apps replication actors active pool lab peers

ifdef LIST

run build kvs replication actors active pool test test-core test-arm64 test-arm64-all lint format lab peers:
	@scripts/install-packages --list $(PACKAGES)
plots: ;

else

run: packages agent $(MICRO)
	@$(OFFPATH) run $(if $(SUITE),"$(SUITE)") $(if $(TESTBED),--testbed "$(TESTBED)") $(ARGS)

lab: packages agent
	@$(OFFPATH) run "$(or $(SUITE),smoke)" --testbed lab $(ARGS)

build: packages programs agent micro router kvs replication actors active pool

kvs replication actors active pool: packages agent
	@$(call configure,core,-DOFFPATH_APPS=ON)
	@cmake --build build/core --target offpath-$@ >&2
	@rm -rf .venv/share/offpath/agent-source/apps/$@ # A source that has moved would be built twice.
	@cmake --install build/core --component $@ --prefix .venv >/dev/null

plots: .venv/.core
	@status=0; for run in results/*/run.json results/*/*/run.json; do \
	  [ ! -f "$$run" ] || $(OFFPATH) plot "$${run%/*}" $(ARGS) || status=1; done; exit $$status

peers: packages agent router kvs replication actors active pool
	@PYTHONPATH=bench $(BIN)/python -m peers $(ARGS)

test: packages programs agent micro router kvs replication actors active pool .venv/.test cpp-tests test-arm64
	$(call run_pytest,)

test-core: packages agent micro kvs replication actors .venv/.test cpp-tests
	$(call run_pytest,and not lab and not packaging and not arm64 and not active and not pool)

test-arm64: packages
	@$(call configure,arm64,--toolchain tests/arm64.cmake $(TEST_BUILD))
	@cmake --build build/arm64
	@$(call run_ctest,arm64)

test-arm64-all: packages build/arm64-root
	@$(call configure,arm64-all,--toolchain tests/arm64.cmake -DCMAKE_SYSROOT="$(CURDIR)/build/arm64-root" $(TEST_BUILD))
	@cmake --build build/arm64-all
	@$(call run_ctest,arm64-all)

lint: packages .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@clang-format --dry-run --Werror $(CPP_FILES)
	@$(call configure,lint,-DOFFPATH_TESTS=ON)
	@$(BIN)/python scripts/tidy.py build/lint $(filter %.cpp,$(CPP_FILES))
	@clang-tidy --quiet $(filter %.c,$(CPP_FILES)) -- -Ipaths/router/include -Ilib/active/include \
	  -fno-caret-diagnostics

format: packages .venv/.lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@clang-format -i $(CPP_FILES)
	@$(BIN)/python scripts/write_reference.py >docs/reference.md
	@$(BIN)/python scripts/write_schema.py >docs/plan.schema.json

endif

clean:
	rm -rf build .venv

packages:
	@scripts/install-packages $(PACKAGES)

build/arm64-root:
	@scripts/unpack-arm64 $@ libstdc++6 libibverbs-dev nlohmann-json3-dev libfmt-dev libgmock-dev \
	  libbenchmark-dev libcli11-dev libxxhash-dev libisal-dev libssl-dev libvectorscan-dev libdpdk-dev \
	  libfuse3-dev libleveldb-dev libre2-dev libelf-dev libpcap-dev

.venv/.core: pyproject.toml
	@echo 'Installing the Python packages into .venv' >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check 'pip>=23.1'
	@$(PIP_INSTALL) .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.core
	@$(PIP_INSTALL) '.[$*]'
	@touch $@

configure = cmake -S . -B build/$(1) -G Ninja --log-level=WARNING $(2) >/dev/null

agent: .venv/.core
	@$(call configure,core)
	@cmake --build build/core --target offpath-agent >&2
	@cmake --install build/core --component agent --prefix .venv >/dev/null

# One run of ninja keeps all cores busy, and leaves each program's own target only the installing.
programs:
	@$(call configure,core,-DOFFPATH_COMPUTE=ON -DOFFPATH_APPS=ON $(if $(CI),-DOFFPATH_WERROR=ON))
	@cmake --build build/core --target offpath-agent offpath-router micro kvs replication actors \
	  active pool >&2

router: agent
	@cmake --build build/core --target offpath-router >&2

micro: agent
	@$(call configure,core,-DOFFPATH_COMPUTE=ON)
	@cmake --build build/core --target micro >&2
	@cmake --install build/core --component micro --prefix .venv >/dev/null

# Tests that want both cores run after the others. With ARGS, all run in one go.
run_pytest = $(if $(ARGS),$(BIN)/pytest -m '(alone or not alone) $(1)' $(ARGS),$(BIN)/pytest \
  -n 2 --dist loadfile -m 'not (lab or alone) $(1)' && $(BIN)/pytest -m '(lab or alone) $(1)')

# A target's sources are compiled together, so that their headers and templates are compiled once.
TEST_BUILD := -DOFFPATH_TESTS=ON -DOFFPATH_WERROR=ON -DCMAKE_UNITY_BUILD=ON \
  -DCMAKE_UNITY_BUILD_BATCH_SIZE=16

run_ctest = ctest --test-dir build/$(1) --output-on-failure --no-tests=error -j 2 $(2)

# Clang compiles with sanitizers in half the time that GCC takes.
sanitized = CXX=clang++ $(call configure,$(1),$(TEST_BUILD) -DOFFPATH_SANITIZE=$(2)) \
  && cmake --build build/$(1) --target $(3) && $(call run_ctest,$(1),$(4))

cpp-tests:
	@$(call sanitized,asan,address$(comma)undefined,all)
	@$(call sanitized,tsan,thread,threaded-tests threaded-router-tests threaded-kvs-tests \
	  threaded-replication-tests threaded-actor-tests threaded-pool-tests,-R threaded)

comma := ,
