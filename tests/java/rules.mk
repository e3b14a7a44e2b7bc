# Java's frames, judged by an oracle and on each version of the JDK.

.PHONY: test-java oracle-java test-jdks

test: test-java

# CAIRN_TEST_JDK names the home of another JDK than Debian's. JAVA takes pytest's arguments.
test-java: $(BUILD)/cairn
	$(RUN_E2E) CAIRN_TEST_JDK='$(CAIRN_TEST_JDK)' $(PYTEST) tests/java $(JAVA)

JDKS ?= 8 11 17 21 25
FETCHED_JDKS := $(abspath $(BUILD)/jdks)
JDK_HOMES := $(JDKS:%=$(FETCHED_JDKS)/%)

# Over a million samples. ORACLE takes the options of run.py, such as ORACLE='--only C1'.
oracle-java: $(BUILD)/cairn | $(JDK_HOMES:%=%/bin/java)
	$(RUN_E2E) $(PYTHON) -B tests/java/run.py $(ORACLE) $(JDK_HOMES)

# One version at a time, whatever -j says, and all of them even if one fails.
test-jdks: $(BUILD)/cairn | $(JDK_HOMES:%=%/bin/java)
	@failed=; for home in $(JDK_HOMES); do \
		echo "=== $$home"; \
		$(RUN_E2E) CAIRN_TEST_JDK=$$home $(PYTEST) tests/java $(JAVA) || failed=1; \
	done; \
	[ -z "$$failed" ]

$(FETCHED_JDKS)/%/bin/java:
	micromamba create --yes --quiet --channel conda-forge --prefix $(@:/bin/java=) openjdk=$*
