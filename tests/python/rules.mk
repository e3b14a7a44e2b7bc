# Python's frames, judged by an oracle and on each version of CPython.

.PHONY: test-python oracle-python test-runtimes

test: test-python

test-python: $(BUILD)/cairn
	$(RUN_E2E) $(PYTEST) tests/python

# ORACLE takes the arguments of run.py, such as ORACLE='--only jit --examples 20 /opt/bin/python3'.
oracle-python: $(BUILD)/cairn
	$(RUN_E2E) $(PYTHON) -B tests/python/run.py $(ORACLE)

# A final t stands for the free-threaded build.
PYTHONS ?= 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15
# For each variant of each version, which makes over a million. With 0 the long run is left out.
PYTHON_SAMPLES ?= 30000
FETCHED_PYTHONS := $(abspath $(BUILD)/pythons)
PYTHON_PROGRAMS := $(PYTHONS:%=$(FETCHED_PYTHONS)/%/bin/python)

# One version at a time, whatever -j says, and all of them even if one fails.
test-runtimes: $(BUILD)/cairn | $(PYTHON_PROGRAMS)
	@failed=; for python in $(PYTHON_PROGRAMS); do \
		echo "=== $$python"; \
		for tests in 'tests/e2e/test_python*.py' tests/python; do \
			$(RUN_E2E) CAIRN_TEST_PYTHON=$$python $(PYTEST) $$tests || failed=1; \
		done; \
	done; \
	[ $(PYTHON_SAMPLES) = 0 ] || $(RUN_E2E) $(PYTHON) -B tests/python/run.py \
		--samples $(PYTHON_SAMPLES) $(PYTHON_PROGRAMS) || failed=1; \
	[ -z "$$failed" ]

CREATE_PYTHON = micromamba create --yes --quiet --channel conda-forge --prefix

# The build string of python_abi tells the two kinds of build apart. greenlet is missing for some.
$(FETCHED_PYTHONS)/3.%/bin/python: PACKAGES = python=3.$(*:t=) 'python_abi=*=*_cp3$*'
$(FETCHED_PYTHONS)/3.%/bin/python:
	$(CREATE_PYTHON) $(@:/bin/python=) $(PACKAGES) greenlet > /dev/null 2>&1 || \
		$(CREATE_PYTHON) $(@:/bin/python=) $(PACKAGES)
