# The everyday commands. CMake does the building.

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON ?= python3
FUZZ_SECONDS ?= 60

OUT := $(abspath $(BUILD))
VENV := $(OUT)/venv
ARM := $(OUT)/arm
ARM_TESTS ?= tests/model $(patsubst %,tests/test_%.py,c_programs sql files inputs exact_sums expressions) \
  -k 'not (races or no_optimizer or one_row_batches or sanitizers or weir_asan)'
C_FILES = $(shell find include src python tests examples bench -name '*.[ch]' -o -name '*.cpp')

# $(call compile,FOLDER,CMAKE OPTIONS,TARGETS)
compile = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2) >/dev/null && \
  MAKEFLAGS= cmake --build $(1) -j $(JOBS) --target $(3)
sanitized = -DCMAKE_BUILD_TYPE=Debug -DWEIR_WERROR=ON -DWEIR_SANITIZE=$(1)
comma := ,

# Downloads run beside the compiler.
TOGETHER := --no-print-directory -j3
# Spares ccache a run of the preprocessor for each file that it has not seen.
export CCACHE_DEPEND ?= 1

.PHONY: all demo studio install deb wheel test test-studio test-arm lint format fuzz bench figures clean packages \
  build-packages develop-packages venv tools peers installable everything linted sanitizers

all:
	@$(call compile,$(BUILD),,weir)

demo: build-packages
	@$(call compile,$(BUILD),,weir)
	@echo; cat examples/annotate-readings.sql; echo
	@cd examples && $(OUT)/weir run annotate-readings.sql --format table

studio: build-packages
	@$(call compile,$(BUILD),,weir)
	@$(PYTHON) examples/studio/demo.py $(BUILD)/weir

install: installable
	cmake --install $(BUILD) --prefix $(abspath $(patsubst ~/%,$(HOME)/%,$(PREFIX)))
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig

deb:
	@scripts/install-packages deb
	@$(MAKE) --no-print-directory installable
	@packaging/debian/build $(BUILD) dist

wheel: packages
	@$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip wheel --no-deps --wheel-dir dist .

# There is one worker more than there are cores, since many tests wait on a server.
test:
	@$(MAKE) $(TOGETHER) sanitizers peers
	WEIR=$(OUT)/weir WEIR_ASAN=$(OUT)/asan/weir WEIR_TSAN=$(OUT)/tsan/weir PYTHONPATH=$(OUT)/python \
	  $(VENV)/bin/pytest -q -n $$(($(JOBS) + 1)) $(ARGS)

test-studio: tools everything
	WEIR=$(OUT)/weir $(VENV)/bin/pytest -q tests/studio $(ARGS)

# Sanitizers do not run under the emulator, so the optimised build takes their tests too.
test-arm: tools
	@scripts/install-packages arm $(ARM)/sysroot
	@$(call compile,$(ARM),--toolchain $(CURDIR)/cmake/Arm.cmake -DCMAKE_SYSROOT=$(ARM)/sysroot \
	  -DWEIR_WERROR=ON -DWEIR_TESTS=ON -DWEIR_STUDIO=OFF,weir programs)
	WEIR=$(ARM)/emulated/weir WEIR_ASAN=$(ARM)/emulated/weir $(VENV)/bin/pytest -q -n $(JOBS) $(ARM_TESTS) $(ARGS)

lint:
	@$(MAKE) $(TOGETHER) linted

format: tools
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check -q --fix-only .
	$(VENV)/bin/ruff format -q .
	@$(MAKE) -s -C studio format

fuzz: develop-packages
	@export CC=clang CXX=clang++; \
	  $(call compile,$(BUILD)/fuzz,$(call sanitized,address$(comma)undefined) -DWEIR_FUZZ=ON,all)
	cd $(BUILD)/fuzz && for fuzzer in fuzzers/*; do mkdir -p corpus/$$fuzzer && \
	  $$fuzzer -max_total_time=$(FUZZ_SECONDS) corpus/$$fuzzer || exit; done

bench: tools everything
	WEIR=$(OUT)/weir PYTHONPATH=$(OUT)/python $(VENV)/bin/python -m bench $(ARGS)

figures: bench
	PYTHONPATH=$(OUT)/python $(VENV)/bin/python -m bench.publish build/bench.json

clean:
	rm -rf $(BUILD) dist studio/dist studio/node_modules

packages:
	@scripts/install-packages python

# The steps of the commands above

build-packages develop-packages:
	@scripts/install-packages $(@:-packages=)

venv: develop-packages
	@[ -x $(VENV)/bin/pip ] || $(PYTHON) -m venv $(VENV)

tools: venv
	@cmp -s requirements-dev.txt $(VENV)/installed || { echo "Installing Python tools into $(VENV)" && \
	  $(VENV)/bin/pip install -q -r requirements-dev.txt && cp requirements-dev.txt $(VENV)/installed; }

peers: venv
	@cd tests && $(VENV)/bin/python -m support.maven kafka/pom.xml drivers/java/pom.xml
	@cd tests/drivers/go && go mod download

installable:
	@$(call compile,$(BUILD),,weir weir_shared weir_static)

everything: venv
	@$(call compile,$(BUILD),-DWEIR_TESTS=ON -DWEIR_PYTHON=ON -DPython_EXECUTABLE=$(VENV)/bin/python,all)

linted: everything tools
	@echo clang-format; clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/python scripts/check_includes.py
	$(VENV)/bin/ruff check -q .
	$(VENV)/bin/ruff format -q --check .
	$(VENV)/bin/mypy
	@echo prettier, tsc, eslint; $(MAKE) -s -C studio lint
	@echo clang-tidy; find src python -name '*.c' | xargs -P $(JOBS) -n 4 clang-tidy --quiet -p $(BUILD)

sanitizers: linted
	@$(call compile,$(BUILD)/asan,$(call sanitized,address$(comma)undefined) -DWEIR_TESTS=ON,weir programs)
	@$(call compile,$(BUILD)/tsan,$(call sanitized,thread),weir)
