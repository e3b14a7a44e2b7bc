# Each benchmark has a target, and `make -k bench` runs them all, one at a time.

.PHONY: bench bench-perf bench-unwinding

bench: bench-perf bench-unwinding

# Puts cairn beside perf. BENCH takes names of programs, such as BENCH='sqlite3 node',
# and --peer dwarf or --peer fp.
bench-perf: $(BUILD)/cairn
	$(SUDO) env CAIRN=$< PYTHONPATH=tests/e2e $(PYTHON) -B tests/bench/beside_perf.py $(BENCH)

bench-unwinding: $(BUILD)/tests/bench/unwinding
	$< sqlite3 sqlite3 :memory: '.read tests/fixtures/workload.sql'; first=$$?; \
		$< clang++ clang++ -O2 -S -o - tests/unit/fixtures/templates.cpp && exit $$first

test-programs: $(BUILD)/tests/bench/unwinding

$(BUILD)/tests/bench/unwinding: %: %.o $(addprefix $(BUILD)/,tests/oracle/capture.o \
		tests/oracle/code.o tests/oracle/coverage.o tests/oracle/cpu_$(MACHINE).o \
		daemon/pipeline/sample_view.o daemon/host/thread_copy.o libcairn.a)
	$(LINK) -o $@ $^ $(LIBRARY_LIBS)

.PHONY: bench-history bench-query bench-growth bench-replay

bench: bench-history bench-query bench-growth bench-replay

BENCH_PYTHON = env CAIRN=$(BUILD)/cairn PYTHONPATH=tests/e2e $(PYTHON) -B
test-programs: $(addprefix $(BUILD)/tests/bench/,make_day grow replay)

# It takes five minutes, the span of one compacted block. HISTORY='--seconds 60' is quicker.
bench-history: $(BUILD)/cairn
	$(SUDO) $(BENCH_PYTHON) tests/bench/history.py $(HISTORY)

# Writing a day takes 4 minutes and 800 MB, so it is kept. DAYS=1 leaves out the queries of a week.
DAYS ?= 7
bench-query: $(BUILD)/days-$(DAYS)/seconds $(BUILD)/cairn
	$(BENCH_PYTHON) tests/bench/query.py $(<D) $(BENCH)

$(BUILD)/days-%/seconds: | $(BUILD)/tests/bench/make_day
	rm -rf $(@D)
	seconds=$$($| $(@D) $$(($* * 1440)) 100) && echo $$seconds > $@

bench-growth: $(BUILD)/cairn $(BUILD)/tests/bench/grow $(BUILD)/tests/soak/variant.so
	$(SUDO) $(BENCH_PYTHON) tests/bench/growth.py $(wordlist 2,3,$^) $(GROWTH)

bench-replay: $(BUILD)/tests/bench/replay
	$(SUDO) $(BENCH_PYTHON) tests/bench/replay.py $<

$(BUILD)/tests/bench/make_day $(BUILD)/tests/bench/grow: %: %.o $(BUILD)/libcairn.a
	$(LINK) -pthread -o $@ $^ -lzstd -lm

$(BUILD)/tests/bench/replay: %: %.o $(BUILD)/libdaemon.a $(BUILD)/libcairn.a
	$(LINK) -o $@ $^ $(DAEMON_LIBS)

.PHONY: bench-stack-pause bench-stack-threads
bench: bench-stack-pause bench-stack-threads
test-programs: $(BUILD)/tests/bench/paused

bench-stack-pause: $(BUILD)/tests/bench/paused $(BUILD)/cairn
	$(BENCH_PYTHON) tests/bench/stack_pause.py $<

bench-stack-threads: $(BUILD)/cairn
	$(SUDO) $(BENCH_PYTHON) tests/bench/stack_threads.py

$(BUILD)/tests/bench/paused: %: %.o $(BUILD)/base/clock.o
	$(LINK) -o $@ $^

# The table of docs/unwinding.md.
.PHONY: bench-methods
bench: bench-methods

bench-methods: $(BUILD)/cairn
	$(MAKE) BUILD=$(BUILD)/framed CFLAGS='-O2 -fno-omit-frame-pointer -Wa,--gsframe' \
		$(BUILD)/framed/cairn
	$(SUDO) $(BENCH_PYTHON) tests/bench/methods.py $(BUILD)/framed/cairn

# Times the HTML page in Chromium. FOLDED names a file to use in place of made-up stacks.
.PHONY: bench-page

bench-page: $(BUILD)/cairn
	CAIRN=$< PYTHONPATH=tests/e2e $(PYTHON) -B tests/bench/page.py $(FOLDED)

# What capture costs the target, the user and the host.
.PHONY: bench-sample-cost bench-latency bench-flood bench-daemon-busy bench-daemon-idle

CAPTURE_BENCH = $(SUDO) env CAIRN=$< PYTHONPATH=tests/e2e $(PYTHON) -B

bench: bench-sample-cost bench-latency bench-flood bench-daemon-busy bench-daemon-idle

bench-sample-cost bench-latency bench-flood: bench-%: $(BUILD)/cairn
	$(CAPTURE_BENCH) tests/bench/$(subst -,_,$*).py

bench-daemon-busy bench-daemon-idle: bench-daemon-%: $(BUILD)/cairn
	$(CAPTURE_BENCH) tests/bench/daemon_cost.py $*

# It takes half an hour, so `make bench` leaves it out. BENCH='--minutes 5' shortens it.
.PHONY: bench-daemon-memory

bench-daemon-memory: $(BUILD)/cairn
	$(SUDO) env CAIRN=$< PYTHONPATH=tests/e2e:tests/java:tests/javascript $(PYTHON) -B \
		tests/bench/daemon_memory.py $(BENCH)

.PHONY: bench-switching
bench: bench-switching

bench-switching: $(BUILD)/cairn
	$(SUDO) env CAIRN=$< PYTHONPATH=tests/e2e $(PYTHON) -B tests/bench/switching.py

# --mode heap beside heaptrack. BENCH takes names of programs.
.PHONY: bench-heap
bench: bench-heap

bench-heap: $(BUILD)/cairn
	$(CAPTURE_BENCH) tests/bench/heap_cost.py $(BENCH)

# Python's frames beside py-spy: what they cost, and whether the two agree on real programs.
.PHONY: bench-python bench-python-shares
bench: bench-python bench-python-shares

PYTHON_TOOLS := $(abspath $(BUILD)/pythons/tools)

bench-python: $(BUILD)/cairn | $(PYTHON_TOOLS)
	$(CAPTURE_BENCH) tests/bench/python_cost.py $(PYTHON_TOOLS)/bin $(BENCH)

bench-python-shares: $(BUILD)/cairn | $(PYTHON_TOOLS)
	$(CAPTURE_BENCH) tests/bench/python_shares.py $(PYTHON_TOOLS)/bin $(BENCH)

# From 3.13, py-spy shows a hidden frame of the interpreter's above each __init__.
$(PYTHON_TOOLS):
	$(CREATE_PYTHON) $@ python=3.12 py-spy=0.4 flask gunicorn numpy

# Java's frames: what they cost, and whether they are whole and agree with JFR on real programs.
.PHONY: bench-java bench-java-shares
bench: bench-java bench-java-shares

# javac compiles the JDK's own sources, which Debian's does not come with.
BENCH_JDK := $(or $(CAIRN_TEST_JDK),$(abspath $(BUILD)/jdks/25))
JAVA_BENCH = $(SUDO) env CAIRN=$< CAIRN_TEST_JDK=$(BENCH_JDK) PYTHONPATH=tests/e2e:tests/java \
	$(PYTHON) -B

bench-java: $(BUILD)/cairn | $(BENCH_JDK)/bin/java
	$(JAVA_BENCH) tests/bench/java_cost.py $(BENCH)

bench-java-shares: $(BUILD)/cairn | $(BENCH_JDK)/bin/java
	$(JAVA_BENCH) tests/bench/java_shares.py $(BENCH)

# The same for JavaScript, beside `node --cpu-prof`.
.PHONY: bench-node bench-node-shares
bench: bench-node bench-node-shares

BENCH_NODE := $(or $(CAIRN_TEST_NODE),$(abspath $(BUILD)/nodes/26))

bench-node bench-node-shares: $(BUILD)/cairn | $(BENCH_NODE)/bin/node
	$(SUDO) env CAIRN=$< CAIRN_TEST_NODE=$(BENCH_NODE) PYTHONPATH=tests/e2e:tests/javascript \
		$(PYTHON) -B tests/bench/$(if $(filter %-shares,$@),node_shares,node_cost).py $(BENCH)
