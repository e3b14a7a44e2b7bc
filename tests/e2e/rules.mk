# Runs build/cairn on real programs. E2E takes pytest's arguments, such as E2E='-k signal'.

.PHONY: test-e2e test-perf test-static test-newer-runtimes test-package

PACKAGE_TESTS := tests/e2e/test_packaging.py

test: test-e2e test-package

RUN_E2E = $(SUDO) env CI='$(CI)' CAIRN=$< CAIRN_STATIC=$(BUILD)/static/cairn

test-e2e: $(BUILD)/cairn $(BUILD)/cairn-push static
	$(RUN_E2E) $(PYTEST) tests/e2e --ignore $(PACKAGE_TESTS) $(E2E)

# With the static file, the tests in which the way of linking can matter: those of glibc's services,
# the sandbox, memory limits and each library. The list says why each group is there.
# The copy has cairn-push beside it, as `cairn push` expects.
STATIC_TESTS := $(addprefix tests/e2e/,$(shell grep -v '^\#' tests/e2e/static-tests.txt))
test-static: $(BUILD)/static-test/cairn static
	$(RUN_E2E) $(PYTEST) $(STATIC_TESTS) $(E2E)

$(BUILD)/static-test/cairn: $(BUILD)/static/cairn $(BUILD)/cairn-push
	@mkdir -p $(@D)
	$(call show,COPY) cp $^ $(@D)

# The hard cases again, without BPF.
HARD_CASES := builds calls large_stacks signals kernel_frames kernel_names go runtimes \
	processes mappings containers stock_programs coroutines
test-perf: $(BUILD)/cairn
	$(RUN_E2E) CAIRN_TEST_CAPTURE=perf $(PYTEST) \
		$(HARD_CASES:%=tests/e2e/test_%.py) $(E2E)

# The tests that run Go, Java or Python, with conda-forge's newest of each first in PATH;
# and those of OCaml and Zig.
NEWER_RUNTIMES := $(abspath $(BUILD)/newer-runtimes)
OTHER_COMPILERS := $(NEWER_RUNTIMES)/envs/compilers
RUNTIME_TESTS := go go_pgo runtimes stock_programs second_opinion stack_core check pprof waits \
	trampolines coroutines builds
test-newer-runtimes: $(BUILD)/cairn | $(OTHER_COMPILERS)
	$(RUN_E2E) PATH="$(NEWER_RUNTIMES)/bin:$$PATH" CC=gcc CGO_ENABLED=1 UNIT_BUILD=$(BUILD) \
		CAIRN_TEST_PGO=1 \
		OTHER_COMPILERS=$(OTHER_COMPILERS) \
		$(PYTEST) $(RUNTIME_TESTS:%=tests/e2e/test_%.py) tests/unit/opinions/test_go_table.py $(E2E)

$(NEWER_RUNTIMES):
	micromamba create --yes --quiet --prefix $@ --channel conda-forge go-nocgo openjdk python

$(OTHER_COMPILERS): | $(NEWER_RUNTIMES)
	micromamba create --yes --quiet --prefix $@ --channel conda-forge ocaml=5.3 zig=0.15

# Apart from the rest, since any change builds the package afresh.
test-package: $(DEB)
	DEB=$< $(PYTEST) $(PACKAGE_TESTS)
