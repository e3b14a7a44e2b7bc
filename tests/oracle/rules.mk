# Compares cairn's stacks with the true ones at every instruction. It needs no root.
# ORACLE takes the arguments of run.py, such as ORACLE='--only openssl --examples 20'.

.PHONY: oracle test-oracle

ORACLE_BUILD := $(BUILD)/tests/oracle
ORACLE_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,daemon/pipeline/sample_view.c daemon/host/thread_copy.c \
	tests/oracle/cpu_$(MACHINE).c \
	$(filter-out %/broken_rules.c tests/oracle/cpu_%,$(wildcard tests/oracle/*.c)))

test: test-oracle
test-programs: $(ORACLE_BUILD)/oracle $(ORACLE_BUILD)/oracle-broken

oracle: $(ORACLE_BUILD)/oracle
	ORACLE_BUILD=$(ORACLE_BUILD) $(PYTHON) -B tests/oracle/run.py $(ORACLE)

test-oracle: $(ORACLE_BUILD)/oracle $(ORACLE_BUILD)/oracle-broken
	ORACLE_BUILD=$(ORACLE_BUILD) $(PYTEST) tests/oracle

$(ORACLE_BUILD)/oracle: $(ORACLE_OBJECTS) $(BUILD)/libcairn.a
	$(LINK) -o $@ $^ -ljansson $(LIBRARY_LIBS)

ifeq ($(MACHINE),x86_64)
oracle test-oracle test-programs: $(ORACLE_BUILD)/oracle-i386
endif
$(ORACLE_BUILD)/oracle-i386: $(ORACLE_OBJECTS:%/cpu_x86_64.o=%/cpu_i386.o) $(BUILD)/libcairn.a
	$(LINK) -o $@ $^ -ljansson $(LIBRARY_LIBS)

$(ORACLE_BUILD)/oracle-broken: $(ORACLE_OBJECTS) $(ORACLE_BUILD)/broken_rules.o $(BUILD)/libcairn.a
	$(LINK) -Wl,--wrap=rule_cache_add -o $@ $^ -ljansson $(LIBRARY_LIBS)
