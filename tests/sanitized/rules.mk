# The whole program under sanitizers, on a part of the end-to-end tests.

.PHONY: test-sanitized

THREAD_CHECKED := $(BUILD)/thread-checked
# All that the two threads of a query run. The rest is linked as `make` built it.
THREADED_SOURCES := $(call sources_in,base output commands/query) daemon/host/cgroup_path.c \
	daemon/host/workload.c
UNCONFINED := $(BUILD)/tests/sanitized/unconfined.o
WRAPS := -Wl,--wrap=seccomp_load,--wrap=setrlimit
SANITIZED_TESTS := $(addprefix tests/e2e/,$(shell grep -v '^\#' tests/sanitized/tests.txt))

# A report from a worker would only cost it a restart, so each goes to a file that fails the run.
# setarch is for TSan, which finds no room for itself under the widest randomization.
test-sanitized: $(BUILD)/sanitized/cairn $(THREAD_CHECKED)/cairn
	@reports=$$(mktemp -d) && chmod 777 $$reports && failed=0; \
	logged="$$(printf "%sSAN_OPTIONS=log_path=$$reports/report " A UB T)"; \
	$(RUN_E2E) $$logged $(PYTEST) $(SANITIZED_TESTS) $(E2E) || failed=1; \
	$(RUN_E2E) $$logged CAIRN=$(THREAD_CHECKED)/cairn setarch --addr-no-randomize \
		$(PYTEST) tests/e2e/test_query.py tests/e2e/test_rollups.py || failed=1; \
	$(SUDO) grep -rh '' $$reports && failed=1; \
	rm -rf $$reports; exit $$failed

# Linked statically, UBSan's library writes to the same file as ASan's.
$(BUILD)/sanitized/cairn: $(UNCONFINED) $(addprefix $(BUILD)/sanitized/,commands/main.o libtested.a)
	$(LINK) $(SANITIZE) -static-libasan -static-libubsan $(WRAPS) -o $@ $^ $(DAEMON_LIBS)

$(THREAD_CHECKED)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -O1 -fsanitize=thread -c -o $@ $<

$(THREAD_CHECKED)/cairn: $(UNCONFINED) $(THREADED_SOURCES:%.c=$(THREAD_CHECKED)/%.o) $(CAIRN_PARTS)
	$(LINK) -fsanitize=thread $(WRAPS) -o $@ $^ $(DAEMON_LIBS)
