# Runs the daemon against abusive processes. SOAK takes the arguments of soak.py, such as
# SOAK='--minutes 3'.

.PHONY: soak

SOAK_BUILD := $(BUILD)/tests/soak
SOAK_PROGRAMS := $(addprefix $(SOAK_BUILD)/,abuse variant variant.so variant-huge count_ticks)
# "soak-build-id-000000", which abuse.c looks for.
SOAK_BUILD_ID := -Wl,--build-id=0x736f616b2d6275696c642d69642d303030303030

test-programs: $(SOAK_PROGRAMS)

soak: $(BUILD)/cairn $(SOAK_PROGRAMS)
	$(SUDO) env CAIRN=$< PYTHONPATH=tests/e2e $(PYTHON) -B tests/soak/soak.py $(SOAK_BUILD) $(SOAK)

$(SOAK_BUILD)/abuse: tests/soak/abuse.c tests/fixtures/novel_stacks.h
	@mkdir -p $(@D)
	$(call show,CC) $(CC) $(LANGUAGE) $(WARNINGS) -O2 -fomit-frame-pointer -pthread -o $@ $<

$(SOAK_BUILD)/variant $(SOAK_BUILD)/variant.so: tests/soak/variant.c
	@mkdir -p $(@D)
	$(call show,CC) $(CC) $(LANGUAGE) $(WARNINGS) -O2 -fPIC $(if $(suffix $@),-shared) $(SOAK_BUILD_ID) -o $@ $<

# libdw would need some 150 MiB for it.
$(SOAK_BUILD)/variant-huge: tests/soak/variant.c tests/fixtures/many_units.s
	@mkdir -p $(@D)
	$(call show,CC) gcc -c -Wa,--defsym,UNITS=150000 -o $@-units.o $(word 2,$^) && \
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 $(SOAK_BUILD_ID) -o $@ $< $@-units.o

$(BUILD)/generated/ticks.skel.h: tests/soak/ticks.bpf.c
	@mkdir -p $(@D)
	$(call show,BPF) $(BPF_CC) $(BPF_FLAGS) -Wall $(if $(WERROR),-Werror) -c -o $(@D)/ticks.o $< && \
	$(BPFTOOL) gen skeleton $(@D)/ticks.o name ticks_bpf > $@

$(SOAK_BUILD)/count_ticks.o: $(BUILD)/generated/ticks.skel.h
$(SOAK_BUILD)/count_ticks: $(SOAK_BUILD)/count_ticks.o
	$(LINK) -o $@ $^ -lbpf

tidy/tests/soak/ticks.bpf.c: TIDY_FLAGS = $(BPF_FLAGS)
tidy/tests/soak/count_ticks.c: tests/soak/count_ticks.c $(BUILD)/generated/ticks.skel.h
	@$(TIDY) $(LANGUAGE)
