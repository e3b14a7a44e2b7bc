# Each file in targets/ is one parser's entry point. `make fuzz` gives it to libFuzzer for
# FUZZ_SECONDS; FUZZ_TARGETS picks some. The unit tests give it seeded mutations instead.

.PHONY: fuzz test-properties

FUZZ_SECONDS ?= 30
FUZZ_CC ?= clang
ALL_FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ_TARGETS ?= $(ALL_FUZZ_TARGETS)
FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
FUZZED_SOURCES := $(LIBRARY_SOURCES) $(filter daemon/%,$(DAEMON_SOURCES)) tests/fuzz/fuzz.c \
	$(wildcard tests/unit/support/mock_*.c)
FUZZ_SEEDS := $(FUZZ)/seeds
# The rules for sanitized/ and unit-fixtures/ are with the unit tests.
PROPERTY_TESTS := $(ALL_FUZZ_TARGETS:%=$(BUILD)/sanitized/tests/fuzz/targets/%)

test-unit: test-properties
test-programs: $(PROPERTY_TESTS)

# What libFuzzer learns stays in corpus/ for the next run, and what it finds goes to finds/.
fuzz: $(FUZZ_TARGETS:%=$(FUZZ)/%-fuzzer) $(FUZZ_SEEDS)/made
	@mkdir -p $(FUZZ)/finds $(FUZZ_TARGETS:%=$(FUZZ)/corpus/%)
	@failed=0; for name in $(FUZZ_TARGETS); do \
		UNIT_BUILD=$(BUILD) $(FUZZ)/$$name-fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=5 \
			-artifact_prefix=$(FUZZ)/finds/$$name- $(FUZZ)/corpus/$$name \
			$(FUZZ_SEEDS)/$$name > $(FUZZ)/$$name.log 2>&1 || \
			{ tail -n 60 $(FUZZ)/$$name.log; failed=1; }; \
		echo "$$name: $$(tail -n 1 $(FUZZ)/$$name.log)"; \
	done; exit $$failed

test-properties: $(PROPERTY_TESTS) $(FUZZ_SEEDS)/made
	@for test in $(PROPERTY_TESTS); do \
		UNIT_BUILD=$(BUILD) $$test $(FUZZ_SEEDS)/$${test##*/}/* || exit; \
	done

$(FUZZ_SEEDS)/made: tests/fuzz/make_seeds.py $(wildcard tests/fuzz/seed_*.c) \
		$(addprefix $(BUILD)/unit-fixtures/,frames frames-no-index frames-debug-frame)
	rm -rf $(@D)
	$(PYTHON) $< $(BUILD)/unit-fixtures $(@D)
	@touch $@

$(FUZZ)/%.o: %.c
	@mkdir -p $(@D)
	$(call show,CC) $(FUZZ_CC) $(LANGUAGE) $(WARNINGS) $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

$(SKELETON_USERS:%=$(FUZZ)/%): $(SKELETONS)

$(FUZZ)/libfuzzed.a: $(FUZZED_SOURCES:%.c=$(FUZZ)/%.o) $(DEMANGLERS)
	$(ARCHIVE)

$(ALL_FUZZ_TARGETS:%=$(FUZZ)/%-fuzzer): $(FUZZ)/%-fuzzer: $(FUZZ)/tests/fuzz/targets/%.o \
		$(FUZZ)/libfuzzed.a
	$(call show,CC) $(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(DAEMON_LIBS)

$(PROPERTY_TESTS): %: %.o $(addprefix $(BUILD)/sanitized/,tests/fuzz/mutate.o tests/fuzz/fuzz.o \
		libtested.a)
	$(LINK) $(SANITIZE) -o $@ $^ -lcmocka $(DAEMON_LIBS)
