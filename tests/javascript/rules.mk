# JavaScript's frames, judged by an oracle and on each version of Node.

.PHONY: test-javascript oracle-javascript test-nodes

test: test-javascript

# CAIRN_TEST_NODE names the prefix of another Node than /usr's. JAVASCRIPT takes pytest's arguments.
test-javascript: $(BUILD)/cairn
	$(RUN_E2E) CAIRN_TEST_NODE='$(CAIRN_TEST_NODE)' $(PYTEST) tests/javascript $(JAVASCRIPT)

# The numbers are conda-forge's builds, which have their symbols. Debian's has none.
NODES ?= debian 18 20 22 24 26 26-stripped
FETCHED_NODES := $(abspath $(BUILD)/nodes)
NODE_PREFIXES := $(NODES:%=$(FETCHED_NODES)/%)

# Over a million samples. ORACLE takes the options of run.py, such as ORACLE='--only maglev'.
oracle-javascript: $(BUILD)/cairn | $(NODE_PREFIXES:%=%/bin/node)
	$(RUN_E2E) $(PYTHON) -B tests/javascript/run.py $(ORACLE) $(NODE_PREFIXES)

# One version at a time, whatever -j says, and all of them even if one fails.
test-nodes: $(BUILD)/cairn | $(NODE_PREFIXES:%=%/bin/node)
	@failed=; for prefix in $(NODE_PREFIXES); do \
		echo "=== $$prefix"; \
		$(RUN_E2E) CAIRN_TEST_NODE=$$prefix $(PYTEST) tests/javascript $(JAVASCRIPT) || failed=1; \
	done; \
	[ -z "$$failed" ]

$(FETCHED_NODES)/debian/bin/node:
	scripts/unpack-debian-node $(@:/bin/node=)

.PRECIOUS: $(FETCHED_NODES)/%/bin/node
$(FETCHED_NODES)/%-stripped/bin/node: | $(FETCHED_NODES)/%/bin/node
	rm -rf $(@:/bin/node=)
	cp -al $(FETCHED_NODES)/$* $(@:/bin/node=)
	cd $(@:/bin/node=)/lib && library=$$(echo libnode.so.*) && strip -o stripped $$library && \
		mv stripped $$library

$(FETCHED_NODES)/%/bin/node:
	micromamba create --yes --quiet --channel conda-forge --prefix $(@:/bin/node=) nodejs=$*
