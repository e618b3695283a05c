PYTHON ?= python3
BIN := .venv/bin
SANITIZED := build/sanitized/lib
WHEEL := build/wheel
LOWEST := build/lowest
COMPILED := $(shell find ascend_sim csrc -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]' -o -name '*.def')

.PHONY: demo test test-models test-wheel test-lowest generate lint bench accuracy refit sanitize clean

demo: .venv/built
	$(BIN)/ascend-sim demo

test: .venv/built .venv/test-tools
	$(BIN)/python -m compileall -q -j 0 ascend_sim tests/support  # many tests start a process, even where Python keeps no bytecode
	$(BIN)/python -m pytest -q -n auto

# Real models against onnxruntime. The first run downloads about 220 MB from huggingface.co into build/models.
test-models: .venv/built .venv/test-tools .venv/models-tools
	$(BIN)/python -m pytest -q tests/models

# A wheel built from the sdist, installed alone and run from another folder.
test-wheel: .venv/wheel-tools
	rm -rf $(WHEEL)
	$(BIN)/python -m build -q --outdir $(WHEEL)
	$(PYTHON) -m venv $(WHEEL)/venv
	$(WHEEL)/venv/bin/python -m pip install -q $(WHEEL)/*.whl
	cd $(WHEEL) && unset PYTHONPATH && export ASCEND_SIM_CACHE="$$PWD/cache" && \
	    venv/bin/ascend-sim demo --report report > demo.txt && \
	    venv/bin/ascend-sim exec $(CURDIR)/examples/add.asc --soc Ascend950PR_9589 && \
	    venv/bin/python -c "import ascend_sim as sim; x = sim.Device('Ascend910B4').tensor([40], 'float32'); \
	        assert sim.ascendc.load_operator('$(CURDIR)/examples/gated_silu')(x, x).numpy() == 1600" && \
	    ls venv/lib/*/site-packages/ascend_sim/py.typed venv/lib/*/site-packages/ascend_sim-*/licenses/LICENSE

# The demo and a quick part of the tests, built and run with the lowest versions that pyproject.toml allows.
QUICK_TESTS := tests/test_public_api.py tests/chips tests/examples tests/profiling tests/runtime tests/cli/commands \
    tests/graph/reference tests/graph/execute/test_session.py tests/ops/cube tests/micro/test_examples.py
test-lowest: .venv/created
	rm -rf $(LOWEST)
	$(PYTHON) -m venv $(LOWEST)/venv
	{ $(call requirements,["build-system"]["requires"]); $(call requirements,["project"]["dependencies"]); } \
	    | sed 's/>=/==/' > $(LOWEST)/pins.txt
	$(call requirements,["project"]["optional-dependencies"]["test"]) > $(LOWEST)/tools.txt
	$(LOWEST)/venv/bin/python -m pip install -q -r $(LOWEST)/pins.txt -r $(LOWEST)/tools.txt
	git ls-files | tar -cT - | tar -xC $(LOWEST)
	cd $(LOWEST) && unset PYTHONPATH && venv/bin/python -m pip install -q --no-build-isolation --no-deps -e . && \
	    venv/bin/ascend-sim demo > demo.txt && venv/bin/python -m pytest -q -n auto $(QUICK_TESTS)

# Rewrites what follows from the code and its tables: the stubs of the derived calls, and parts of the manual.
generate: .venv/built .venv/test-tools
	$(BIN)/python tests/isa/test_derived_calls.py
	$(BIN)/python docs/generate.py

lint: .venv/built .venv/lint-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@echo cython-lint && PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxd,$(COMPILED))
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --concise --ignore-disjoint-bases --allowlist tests/stub_allowlist.txt \
	    $(subst /,.,$(basename $(filter %.pyx,$(COMPILED))))
	$(BIN)/lint-imports

bench: .venv/built .venv/test-tools .venv/models-tools
	@missed=0; for name in throughput products kernels tuning sessions model_runs scaling; do $(BIN)/python bench/$$name.py || missed=1; done; \
	    exit $$missed

# Both need SILICON, the folder of measurements from real chips.
accuracy: .venv/built
	$(BIN)/python bench/accuracy.py $(SILICON)

refit: .venv/built
	$(BIN)/python bench/refit.py $(SILICON)

# The tests again, on a separate build under AddressSanitizer and UBSan. It needs gcc on Linux.
# Python itself is not instrumented, so the runtime is preloaded and its leaks are not counted.
# Some tests crash a program on purpose, and must see its signal.
# Unlike `python -m pytest`, the script does not put this folder, with its ordinary build, first on the path.
sanitize: .venv/built .venv/test-tools
	ASCEND_SIM_SANITIZE=1 CC=gcc $(BIN)/python setup.py -q build --build-base build/sanitized --build-lib $(SANITIZED)
	PYTHONPATH=$(CURDIR)/$(SANITIZED) PYTHONMALLOC=malloc \
	    LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:handle_segv=0 UBSAN_OPTIONS=print_stacktrace=1 \
	    $(BIN)/pytest -q -n auto --capture=sys

clean:
	rm -rf .venv build *.egg-info
	find ascend_sim -name '*.so' -delete

# Prints the requirements at one place in pyproject.toml, so that they are listed only there.
requirements = $(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))$(1), sep="\n")'

.venv/created: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ascend_sim needs Python 3.11 or later")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(call requirements,["build-system"]["requires"]) > $@.txt
	$(BIN)/python -m pip install -q -r $@.txt
	@rm -f .venv/built && touch $@

# The first build installs the package. Later ones compile only what changed.
.venv/built: .venv/created setup.py $(COMPILED)
	@echo "Compiling the core. The first time takes a minute or two."
	@if test -f $@; then $(BIN)/python setup.py -q build_ext --inplace; \
	    else $(BIN)/python -m pip install -q --no-build-isolation -e .; fi
	@touch $@

.venv/%-tools: .venv/created
	@$(call requirements,["project"]["optional-dependencies"]["$*"]) > $@.txt
	$(BIN)/python -m pip install -q -r $@.txt
	@touch $@
