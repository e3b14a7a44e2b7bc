# Python's frames, judged by an oracle and on each version of CPython.

.PHONY: oracle-python

# ORACLE takes the arguments of run.py, such as ORACLE='--only jit --examples 20 /opt/bin/python3'.
oracle-python: $(BUILD)/cairn
	$(RUN_E2E) $(PYTHON) -B tests/python/run.py $(ORACLE)
