# Boots Debian's kernels under QEMU. VM takes pytest's arguments, such as VM='-k "6.12 and sudo"'.

.PHONY: test-vm vm-run

VM_IMAGES := $(BUILD)/vm
VM_SETTINGS = CAIRN=$(BUILD)/cairn VM_IMAGES=$(VM_IMAGES) VM_ARCH=$(ARCH) SYSROOT=$(SYSROOT)

# cairn again, with its BPF programs from another clang. Only the objects that hold those differ.
NEW_CLANG ?= clang-19
NEW_CLANG_OBJECTS := $(SKELETON_USERS:%=$(BUILD)/new-clang/%)
test-vm: $(BUILD)/new-clang/cairn static

$(BUILD)/new-clang/cairn: $(CAIRN_PARTS)
	@$(MAKE) --no-print-directory BUILD=$(@D) $(SYSROOT:%=SYSROOT=%) BPF_CC=$(NEW_CLANG) \
		$(NEW_CLANG_OBJECTS)
	$(LINK) -o $@ $(NEW_CLANG_OBJECTS) $^ $(DAEMON_LIBS)

vm-run: export SCRIPT := $(value RUN)
vm-run: $(BUILD)/cairn $(VM_IMAGES)/root.img
	$(VM_SETTINGS) PYTHONPATH=tests/e2e $(PYTHON) -B tests/vm/checkout.py "$$SCRIPT"

$(VM_IMAGES)/agent: tests/vm/root/agent.c | $(SYSROOT)
	@mkdir -p $(@D)
	$(call show,CC) $(CC) $(LANGUAGE) $(WARNINGS) -O2 -o $@ $<

ifeq ($(ARCH),arm64)
include tests/vm/arm64/rules.mk
else
test-vm: $(BUILD)/cairn $(DEB) $(VM_IMAGES)/root.img
	$(VM_SETTINGS) DEB=$(DEB) $(PYTEST) tests/vm --ignore tests/vm/arm64 \
		--numprocesses auto --maxprocesses 5 --dist loadgroup $(VM)

# A guest has no network, so its root holds what the package depends on: the first of each choice.
# The list is rewritten only when it changes, as the root is then made again.
$(VM_IMAGES)/depends: $(DEB)
	@mkdir -p $(@D)
	dpkg-deb --field $< Depends > $@.new
	sed -i 's/([^)]*)//g; s/|[^,]*//g; s/ //g' $@.new
	cmp -s $@.new $@ || cp $@.new $@

$(VM_IMAGES)/root.img: $(VM_IMAGES)/depends $(VM_IMAGES)/agent $(wildcard tests/vm/root/*)
	$(SUDO) tests/vm/root/make-root $(@D)
endif
