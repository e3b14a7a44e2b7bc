# Each *_test.c is one cmocka program. They, and the code that they test, run under ASan and UBSan.

.PHONY: test-unit test-cmocka test-opinions test-programs

SANITIZED := $(BUILD)/sanitized
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TESTED_SOURCES := $(LIBRARY_SOURCES) $(DAEMON_SOURCES)
UNIT_SUPPORT := $(wildcard tests/unit/support/*.c)
UNIT_TESTS := $(patsubst %.c,$(SANITIZED)/%,$(wildcard tests/unit/*_test.c))
UNIT_FIXTURES := $(BUILD)/unit-fixtures
UNIT_FIXTURE_FILES := $(addprefix $(UNIT_FIXTURES)/,frames frames-no-index frames-debug-frame \
	library-sframe.so)
UNIT_DRIVERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/opinions/*.c))

test: test-unit test-opinions
test-unit: test-cmocka
test-programs: $(UNIT_TESTS) $(UNIT_DRIVERS)
test-newer-runtimes: $(UNIT_DRIVERS)

test-cmocka: $(UNIT_TESTS) $(UNIT_FIXTURE_FILES)
	@failed=0; for test in $(UNIT_TESTS); do \
		UNIT_BUILD=$(BUILD) $$test > $$test.log 2>&1 || { cat $$test.log; failed=1; }; \
		echo "$${test##*/}: $$(grep -c ' OK ]' $$test.log) passed"; \
	done; exit $$failed

# Compares with objdump, llvm-symbolizer and Go's tools.
test-opinions: $(UNIT_DRIVERS) $(addprefix $(UNIT_FIXTURES)/,templates-gcc templates-clang \
		library-lto)
	UNIT_BUILD=$(BUILD) $(PYTHON) -m pytest -q -rPs --tb=short tests/unit/opinions

# cmocka hands every test a state, which only those made from tables use.
$(SANITIZED)/tests/%.o: WARNINGS += -Wno-unused-parameter
$(SANITIZED)/tests/%.o: SANITIZE += -O0
$(SANITIZED)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -c -o $@ $<

$(SKELETON_USERS:%=$(SANITIZED)/%): $(SKELETONS)

$(SANITIZED)/libtested.a: $(patsubst %.c,$(SANITIZED)/%.o,$(TESTED_SOURCES) $(UNIT_SUPPORT)) \
		$(DEMANGLERS)
	$(ARCHIVE)

$(SANITIZED)/tests/unit/child_test: LDFLAGS += -Wl,--wrap=__asan_handle_no_return
$(UNIT_TESTS): %: %.o $(SANITIZED)/libtested.a
	$(LINK) $(SANITIZE) -o $@ $^ -lcmocka $(DAEMON_LIBS)

# These measure time and memory too, so they have no sanitizers.
$(UNIT_DRIVERS): %: %.o $(BUILD)/libcairn.a
	$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(UNIT_FIXTURES)/frames: FIXTURE_FLAGS := -Wl,--eh-frame-hdr
$(UNIT_FIXTURES)/frames-no-index: FIXTURE_FLAGS := -Wl,--no-eh-frame-hdr
$(UNIT_FIXTURES)/frames-debug-frame: FIXTURE_FLAGS := -Wa,--defsym,DEBUG_FRAME=1 -gz
$(filter $(UNIT_FIXTURES)/frames%,$(UNIT_FIXTURE_FILES)): tests/unit/fixtures/frames.s
	@mkdir -p $(@D)
	$(call show,CC) gcc -nostdlib -static -Wl,--build-id,-z,noseparate-code $(FIXTURE_FLAGS) -o $@ $<

$(UNIT_FIXTURES)/library-sframe.so: $(wildcard base/*.c) unwinders/walk.c binary/debug_file.c
	@mkdir -p $(@D)
	$(call show,CC) gcc $(LANGUAGE) -O2 -Wa,--gsframe -fPIC -shared -o $@ $^

$(UNIT_FIXTURES)/templates-gcc: FIXTURE_COMPILER := g++
$(UNIT_FIXTURES)/templates-clang: FIXTURE_COMPILER := clang++
$(UNIT_FIXTURES)/templates-gcc $(UNIT_FIXTURES)/templates-clang: tests/unit/fixtures/templates.cpp
	@mkdir -p $(@D)
	$(call show,CC) $(FIXTURE_COMPILER) -O2 -g -o $@ $<

$(UNIT_FIXTURES)/library-lto: $(LIBRARY_SOURCES)
	@mkdir -p $(@D)
	$(call show,CC) gcc $(LANGUAGE) -O2 -gdwarf-4 -flto -flto-partition=one -fPIC -shared -o $@ $^
