# The everyday commands. CMake does the building.

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON ?= python3
FUZZ_SECONDS ?= 60

VENV := $(abspath $(BUILD))/venv
C_FILES = $(shell find include src python tests examples bench -name '*.[ch]' -o -name '*.cpp')

# $(call compile,FOLDER,CMAKE OPTIONS,TARGETS)
compile = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2) >/dev/null && cmake --build $(1) -j $(JOBS) --target $(3)
sanitized = -DCMAKE_BUILD_TYPE=Debug -DWEIR_WERROR=ON -DWEIR_SANITIZE=$(1)

.PHONY: all demo studio test test-studio lint format fuzz bench figures install clean packages tools everything
.NOTPARALLEL:

all:
	@$(call compile,$(BUILD),,weir)

demo: packages all
	@echo; cat examples/annotate-readings.sql; echo
	@cd examples && $(abspath $(BUILD))/weir run annotate-readings.sql --format table

studio: packages all
	@$(PYTHON) examples/studio/demo.py $(BUILD)/weir

test: lint
	@$(call compile,$(BUILD)/asan,$(call sanitized,address$(comma)undefined) -DWEIR_TESTS=ON,all)
	@$(call compile,$(BUILD)/tsan,$(call sanitized,thread),weir)
	WEIR=$(abspath $(BUILD))/weir WEIR_ASAN=$(abspath $(BUILD))/asan/weir WEIR_TSAN=$(abspath $(BUILD))/tsan/weir \
	  PYTHONPATH=$(abspath $(BUILD))/python $(VENV)/bin/pytest -q -n $(JOBS) $(ARGS)

test-studio: tools all
	WEIR=$(abspath $(BUILD))/weir $(VENV)/bin/pytest -q tests/studio $(ARGS)

lint: everything
	@echo clang-format; clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/python scripts/check_includes.py
	$(VENV)/bin/ruff check -q .
	$(VENV)/bin/ruff format -q --check .
	$(VENV)/bin/mypy
	@echo prettier, tsc, eslint; $(MAKE) -s -C studio lint
	@echo clang-tidy; find src python -name '*.c' | xargs -P $(JOBS) -n 4 clang-tidy --quiet -p $(BUILD)

format: tools
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check -q --fix-only .
	$(VENV)/bin/ruff format -q .
	@$(MAKE) -s -C studio format

fuzz: tools
	@export CC=clang CXX=clang++; \
	  $(call compile,$(BUILD)/fuzz,$(call sanitized,address$(comma)undefined) -DWEIR_FUZZ=ON,all)
	cd $(BUILD)/fuzz && for fuzzer in fuzzers/*; do mkdir -p corpus/$$fuzzer && \
	  $$fuzzer -max_total_time=$(FUZZ_SECONDS) corpus/$$fuzzer || exit; done

bench: everything
	WEIR=$(abspath $(BUILD))/weir PYTHONPATH=$(abspath $(BUILD))/python $(VENV)/bin/python -m bench $(ARGS)

figures: bench
	PYTHONPATH=$(abspath $(BUILD))/python $(VENV)/bin/python -m bench.publish build/bench.json

install:
	@$(call compile,$(BUILD),-DCMAKE_INSTALL_PREFIX=$(abspath $(PREFIX)),weir weir_shared weir_static)
	cmake --install $(BUILD)

clean:
	rm -rf $(BUILD) studio/dist studio/node_modules

comma := ,

everything: tools
	@$(call compile,$(BUILD),-DWEIR_WERROR=ON -DWEIR_TESTS=ON -DWEIR_PYTHON=ON -DPython_EXECUTABLE=$(VENV)/bin/python,all)

packages:
	@scripts/install-packages build

tools:
	@scripts/install-packages develop
	@cmp -s requirements-dev.txt $(VENV)/installed || { echo "Installing Python tools into $(VENV)" && \
	  $(PYTHON) -m venv $(VENV) && $(VENV)/bin/pip install -q -r requirements-dev.txt && \
	  cp requirements-dev.txt $(VENV)/installed; }
