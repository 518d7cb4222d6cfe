# Shortcuts for Debian and Ubuntu: each installs the packages that it lacks, then calls CMake.
#
#   make demo       trace, compile and replay a small model
#   make test       run the tests; CTEST_FLAGS="-LE download" leaves out those that fetch a model
#   make conformance  compare the Python module with PyTorch; takes DEVICE=cuda, and
#                   PYTEST_FLAGS="--full -k softmax" for every dtype and layout of some ops
#   make sanitize   run the tests under AddressSanitizer and UBSan
#   make slow       run the tests that need minutes or up to 12 GB, which `make test` leaves out
#   make random-graphs  check COUNT random graphs from seed FIRST on; takes DEVICE=cuda
#   make races      run the threaded tests under ThreadSanitizer
#   make fuzz       damage files for each reader, for 20 minutes each; takes FORMATS=onnx and
#                   FUZZ_FLAGS=-max_total_time=60
#   make bench      compare with PyTorch, JAX and ONNX Runtime; takes DEVICE=cuda,
#                   BENCH_FLAGS="--group fused", and PYTHON=python3 if that has them already
#   make overheads  time large graphs and small eager ops; a whole `make bench` ends with this
#   make lint       check the format, then run clang-tidy, ruff and mypy
#   make docs       rewrite docs/ops.md from the public headers
#   make format     rewrite the sources in the project's format

BUILD ?= build
DEVICE ?= cpu
FIRST ?= 1
COUNT ?= 10000
FORMATS ?= text safetensors onnx
FUZZ_FLAGS ?= -max_total_time=1200
JOBS ?= $(shell nproc)
PYTHON ?= $(PEERS_VENV)/bin/python

PACKAGES := build-essential ca-certificates cmake curl libcmocka-dev libdlpack-dev libjansson-dev \
            libonnx-dev libprotobuf-c-dev libutf8proc-dev libxxhash-dev llvm-19-dev pkg-config \
            protobuf-c-compiler
test slow sanitize conformance: PACKAGES += liblapacke libopenblas0-pthread
test sanitize: PACKAGES += graphviz libllvm14 locales-all
test: PACKAGES += gfortran
conformance: PACKAGES += git
lint format: PACKAGES += clang-format-19 clang-tidy-19 git
test sanitize: PACKAGES += gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
fuzz: PACKAGES += clang-19 libclang-rt-19-dev
bench: PACKAGES += libtcmalloc-minimal4 python3-dev

LINT_VENV := $(BUILD)/venv/lint
CONFORMANCE_VENV := $(BUILD)/venv/conformance
FUZZ_VENV := $(BUILD)/venv/fuzz
PEERS_VENV := $(BUILD)/venv/peers-$(DEVICE)

WERROR := OFF
test slow sanitize conformance: WERROR := ON

CONFIGURE = scripts/install-packages.sh $(PACKAGES) && cmake -S . -DTRACEJIT_WERROR=$(WERROR)
CTEST = ctest --output-on-failure --no-tests=error --parallel $(JOBS) $(CTEST_FLAGS)
SOURCES = git ls-files --cached --others --exclude-standard

export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
MAKEFLAGS += --no-print-directory
.PHONY: demo test random-graphs slow races conformance sanitize fuzz bench overheads \
        lint format docs

demo:
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --target demo
	$(BUILD)/examples/demo

test:
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD)
	$(CTEST) --test-dir $(BUILD)

slow:
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD)
	$(CTEST) --test-dir $(BUILD) --build-config slow --label-regex slow

random-graphs: export TRACEJIT_CACHE_DIR := $(abspath $(BUILD))/random-graphs-cache
random-graphs: export TRACEJIT_CACHE_BYTES := 400000000
random-graphs:
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --target random_graphs
	$(BUILD)/tests/random_graphs/random_graphs $(DEVICE) $(FIRST) $(COUNT) --jobs $(JOBS) \
	    --folder $(BUILD)/failed-graphs

conformance: export TRACEJIT_CACHE_DIR := $(abspath $(BUILD))/conformance-cache
conformance: $(CONFORMANCE_VENV)/installed
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --target tracejit_python tracejit_cli
	$(CONFORMANCE_VENV)/bin/pytest tests/conformance --numprocesses $(JOBS) \
	    --build=$(BUILD) --device=$(DEVICE) $(PYTEST_FLAGS)

# A refused allocation must come back as NULL, and the CUDA driver maps memory in the shadow gap.
# GCC 12's leak check misjudges the thread-local storage of opened libraries, and then may crash.
sanitize: export ASAN_OPTIONS := \
    allocator_may_return_null=1:protect_shadow_gap=0:intercept_tls_get_addr=0:malloc_context_size=8
sanitize: export UBSAN_OPTIONS := print_stacktrace=1
sanitize:
	$(CONFIGURE) -B $(BUILD)/sanitize -DTRACEJIT_SANITIZE=ON -DCMAKE_BUILD_TYPE=Debug
	cmake --build $(BUILD)/sanitize
	$(CTEST) --test-dir $(BUILD)/sanitize

races: export TSAN_OPTIONS := suppressions=$(abspath tests/load/races.supp):die_after_fork=0
races:
	$(CONFIGURE) -B $(BUILD)/races -DCMAKE_BUILD_TYPE=None \
	    -DCMAKE_C_FLAGS="-O1 -g1 -fsanitize=thread -Wno-tsan"
	cmake --build $(BUILD)/races --target threaded_tests
	$(CTEST) --test-dir $(BUILD)/races --tests-regex '^test_(races|forks|replays|thread_pool|jit)$$'

fuzz: $(FUZZ_VENV)/installed
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --target tracejit_python
	$(CONFIGURE) -B $(BUILD)/fuzz -DTRACEJIT_SANITIZE=ON -DTRACEJIT_FUZZ=ON \
	    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O1 -gline-tables-only"
	cmake --build $(BUILD)/fuzz --target $(addprefix fuzz_,$(FORMATS))
	PYTHONPATH=$(BUILD)/python $(FUZZ_VENV)/bin/python tests/fuzz/make_seeds.py $(BUILD)/fuzz/seeds
	for format in $(FORMATS); do tests/fuzz/run.sh $(BUILD)/fuzz $$format $(FUZZ_FLAGS) || exit; done

bench: $(if $(filter file,$(origin PYTHON)),$(PEERS_VENV)/installed)
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --target tracejit_bench
	$(PYTHON) bench/compare.py --binary $(BUILD)/bench/tracejit_bench --device $(DEVICE) \
	    --results $(BUILD)/bench-$(DEVICE).jsonl $(BENCH_FLAGS)
	$(if $(BENCH_FLAGS),,$(MAKE) overheads)

overheads: $(if $(filter file,$(origin PYTHON)),$(PEERS_VENV)/installed)
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) --target tracejit_graph_bench tracejit_eager_bench tracejit_python
	$(BUILD)/bench/tracejit_graph_bench $(DEVICE)
	$(PYTHON) bench/eager.py $(BUILD)

lint: $(LINT_VENV)/installed
	$(CONFIGURE) -B $(BUILD)
	$(SOURCES) '*.[ch]' | xargs clang-format-19 --dry-run --Werror
	$(LINT_VENV)/bin/ruff format --check
	$(LINT_VENV)/bin/ruff check
	$(SOURCES) '*.py' ':!tests' | xargs dirname | sort -u | xargs -n 1 $(LINT_VENV)/bin/mypy
	cmake --build $(BUILD) --target name_colours gpt2_standalone # clang-tidy needs generated headers
	$(SOURCES) '*.c' | xargs -n 1 -P $(JOBS) clang-tidy-19 --quiet -p $(BUILD)

format: $(LINT_VENV)/installed
	scripts/install-packages.sh $(PACKAGES)
	$(SOURCES) '*.[ch]' | xargs clang-format-19 -i
	$(LINT_VENV)/bin/ruff format

docs:
	python3 scripts/op_reference.py > docs/ops.md

$(BUILD)/venv/%/installed: scripts/requirements/%.txt
	scripts/install-packages.sh python3-venv
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	touch $@
