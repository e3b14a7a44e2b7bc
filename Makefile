# make            build/cairn          make test     the tests; some need root
# make static     one file to copy     make lint     formatting and static analysis
# make demo       profile sqlite3      make install  under PREFIX, staged in DESTDIR
# make deb, rpm   packages             make image    an OCI image
# make deps GOAL  first install the system's packages that the goal needs; alone, for `make`
# ARCH=arm64      for AArch64          V=1           show whole commands
# make bench, oracle, fuzz, test-vm: see docs/testing.md

VERSION := 0.1.0

# Architectures go by Debian's names. For another than the host's, the libraries are unpacked into
# a sysroot.
HOST_ARCH := $(subst x86_64,amd64,$(subst aarch64,arm64,$(shell uname -m)))
ARCH := $(HOST_ARCH)
MACHINES := x86_64 aarch64
MACHINE := $(subst amd64,x86_64,$(subst arm64,aarch64,$(ARCH)))
ifeq ($(filter amd64 arm64,$(ARCH)),)
$(error cairn does not build for ARCH=$(ARCH); choose amd64 or arm64)
endif
ifeq ($(ARCH),$(HOST_ARCH))
BUILD ?= build
else
BUILD ?= build/$(ARCH)
SYSROOT ?= $(abspath $(BUILD)/sysroot)
override CC := $(MACHINE)-linux-gnu-gcc-12 --sysroot=$(SYSROOT)
AR := $(MACHINE)-linux-gnu-ar
endif

# With `deps`, a second make runs the other goals, so that none starts before the packages are in.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
GOALS := $(filter-out deps,$(MAKECMDGOALS))
.PHONY: deps $(GOALS)
deps:
	@scripts/install-deps $(if $(SYSROOT),--cross-goals,--goals) $(GOALS)
	@$(if $(GOALS),$(MAKE) --no-print-directory $(GOALS))
$(GOALS): deps
	@:
else # The rest of this file.

PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
COMPLETION = $(PREFIX)/share/bash-completion/completions/cairn
DEB = $(BUILD)/cairn_$(VERSION)_$(ARCH).deb
CFLAGS ?= -O2 -g
BPF_CC ?= clang
BPFTOOL ?= $(shell scripts/find-bpftool)
PYTHON ?= /usr/bin/python3
# For the steps that load BPF.
SUDO ?= $(if $(filter 0,$(shell id -u)),,$(shell command -v sudo))
# Tests may run as root, so they leave no caches in the checkout.
PYTEST = $(PYTHON) -B -m pytest -q -rfEs --tb=short -p no:cacheprovider

# A recipe that begins with $(call show,WORD) prints that word and its target, and not the command.
show = $(if $(filter 1,$(V)),,@printf '  %-7s %s\n' '$(1)' '$@';)

WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wmissing-prototypes $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu17 -fsigned-char -D_GNU_SOURCE -DCAIRN_VERSION='"$(VERSION)"' -I. \
	-isystem $(BUILD)/generated
COMPILE = $(call show,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(call show,LD) $(CC) $(CFLAGS) $(LDFLAGS)
ARCHIVE = $(call show,AR) rm -f $@ && $(AR) rcs $@ $^
# BTF names its source files, and the program should not differ with the checkout's place.
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -fdebug-compilation-dir=. -I. \
	-D__TARGET_ARCH_$(subst amd64,x86,$(ARCH)) \
	$(SYSROOT:%=--sysroot=%) -idirafter $(SYSROOT)/usr/include/$(MACHINE)-linux-gnu

sources_in = $(sort $(shell find $(1) -name '*.c'))
LIBRARY_SOURCES := $(call sources_in,base binary unwinders symbolizer runtimes output)
FOREIGN_SOURCES := $(foreach other,$(filter-out $(MACHINE),$(MACHINES)), \
	$(wildcard daemon/capture/perf/$(other)_*.c))
# These are not in cairn itself, which therefore builds without libcurl.
PUSH_SOURCES := $(filter-out %/launch.c,$(call sources_in,commands/push))
DAEMON_SOURCES := $(filter-out commands/main.c $(PUSH_SOURCES) $(FOREIGN_SOURCES), \
	$(call sources_in,daemon commands))
LIBRARY_LIBS := -ldw -lelf -ljansson -lzstd -llzma -ldeflate -lz -lm
# Debian has a folder for each release of LLVM. Those from 18 on know C++20.
LIBCXXABI ?= $(lastword $(shell ls $(SYSROOT)/usr/lib/llvm-*/lib/libc++abi.a \
	$(SYSROOT)/usr/lib64/libc++abi.a 2> /dev/null))
DEMANGLERS := $(BUILD)/demanglers.o
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c))
DAEMON_LIBS := -lbpf -lcap -lseccomp -linih -lncursesw -ltinfo $(LIBRARY_LIBS)

.DELETE_ON_ERROR:
.PHONY: all static deb demo install uninstall test lint format clean

all: $(BUILD)/cairn $(BUILD)/cairn-push

CAIRN_PARTS := $(BUILD)/commands/main.o $(BUILD)/libdaemon.a $(BUILD)/libcairn.a

$(BUILD)/cairn: $(CAIRN_PARTS)
	$(LINK) -o $@ $^ $(DAEMON_LIBS)

# With --fatal-warnings, a call that makes glibc load the host's modules fails the link.
static: $(BUILD)/static/cairn $(BUILD)/static/NOTICES
$(BUILD)/static/cairn: $(CAIRN_PARTS) $(BUILD)/packaging/elfutils_search.o
	@mkdir -p $(@D)
	$(LINK) -static-pie -s -Wl,--gc-sections,--fatal-warnings,-z,now,-Map=$@.map -o $@ $^ \
		$(DAEMON_LIBS) && cat $(DEMANGLERS).map >> $@.map

$(BUILD)/static/NOTICES: $(BUILD)/static/cairn scripts/list-notices LICENSE
	$(call show,GEN) scripts/list-notices $<.map $(SYSROOT) > $@

$(BUILD)/cairn-push: $(PUSH_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/libdaemon.a $(BUILD)/libcairn.a
	$(LINK) -o $@ $^ -lcurl -Wl,--as-needed $(LIBRARY_LIBS)

$(BUILD)/libcairn.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(DEMANGLERS)
$(BUILD)/libdaemon.a: $(DAEMON_SOURCES:%.c=$(BUILD)/%.o)
$(BUILD)/libcairn.a $(BUILD)/libdaemon.a:
	$(ARCHIVE)

ifdef SYSROOT
$(SYSROOT):
	$(call show,GEN) scripts/make-sysroot $(ARCH) $@
# A new library needs a new sysroot. One that the user gave is never replaced.
$(abspath $(BUILD)/sysroot): debian/control
endif

# Nothing is compiled until the libraries are known to be there and new enough.
PREPARED := $(BUILD)/libraries-checked
$(PREPARED): scripts/check-libraries | $(SYSROOT)
	@mkdir -p $(@D)
	$(call show,CHECK) scripts/check-libraries $(CC) $(CPPFLAGS) && touch $@

$(PUSH_SOURCES:%.c=$(BUILD)/%.o): | $(BUILD)/push-libraries-checked
$(BUILD)/push-libraries-checked: scripts/check-libraries | $(PREPARED)
	$(call show,CHECK) scripts/check-libraries --push $(CC) $(CPPFLAGS) && touch $@

$(DEMANGLERS): scripts/link-demanglers $(LIBCXXABI) | $(PREPARED)
	$(call show,LD) $< $@ '$(LIBCXXABI)' $(CC) $(LDFLAGS)

$(BUILD)/%.o: %.c | $(PREPARED)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# Only this folder's sources may include a skeleton, and they must wait for it.
SKELETON_USERS := $(patsubst %.c,%.o,$(wildcard daemon/capture/bpf/*.c))
$(SKELETON_USERS:%=$(BUILD)/%): $(SKELETONS)

$(BUILD)/output/html/html.o: $(wildcard output/html/*.html output/html/*.css output/html/*.js)

# Linking leaves out the DWARF, which only the making of BTF needed. The sampler is large, and is
# compressed to keep the static file small.
$(SKELETONS): $(BUILD)/generated/%.skel.h: bpf/%.bpf.c $(wildcard bpf/*.h) scripts/pack-skeleton \
		| $(PREPARED)
	@mkdir -p $(@D)
	$(call show,BPF) $(BPF_CC) $(BPF_FLAGS) -Wall $(if $(WERROR),-Werror) -c \
		-o $(@D)/$*.debug.o $< && \
	$(BPFTOOL) gen object $(@D)/$*.o $(@D)/$*.debug.o && \
	$(BPFTOOL) gen skeleton $(@D)/$*.o name $*_bpf > $@.plain && \
	$(if $(filter sampler,$*),scripts/pack-skeleton $(@D)/$*.o $*_bpf,cat) $@.plain > $@

$(BUILD)/cairn.1 $(BUILD)/cairn-push.1 $(BUILD)/cairn.conf.5: $(BUILD)/%: docs/%.scd
	@mkdir -p $(@D)
	$(call show,MAN) scdoc < $< > $@

demo: $(BUILD)/cairn
	@SUDO='$(SUDO)' scripts/demo $(BUILD)

# Installs all but cairn-push's files, with $(1) as the program. The rpm uses this too.
define install_cairn
	install -D -m 755 $(1) '$(DESTDIR)$(PREFIX)/bin/cairn'
	install -D -m 644 $(BUILD)/cairn.1 '$(DESTDIR)$(PREFIX)/share/man/man1/cairn.1'
	install -D -m 644 $(BUILD)/cairn.conf.5 '$(DESTDIR)$(PREFIX)/share/man/man5/cairn.conf.5'
	install -D -m 644 scripts/cairn.bash '$(DESTDIR)$(COMPLETION)'
	install -D -m 644 systemd/cairn.sysusers '$(DESTDIR)$(PREFIX)/lib/sysusers.d/cairn.conf'
	sed 's|/usr/bin/cairn|$(PREFIX)/bin/cairn|' systemd/cairn.service | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)/cairn.service'
	install -D -m 644 systemd/cairn.conf '$(DESTDIR)$(PREFIX)/share/doc/cairn/examples/cairn.conf'
endef

install: all $(BUILD)/cairn.1 $(BUILD)/cairn-push.1 $(BUILD)/cairn.conf.5
	$(call install_cairn,$(BUILD)/cairn)
	install -D -m 755 $(BUILD)/cairn-push '$(DESTDIR)$(PREFIX)/bin/cairn-push'
	install -D -m 644 $(BUILD)/cairn-push.1 '$(DESTDIR)$(PREFIX)/share/man/man1/cairn-push.1'
	sed 's|/usr/bin/cairn|$(PREFIX)/bin/cairn|' systemd/cairn-push.service | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)/cairn-push.service'

uninstall:
	rm -f '$(DESTDIR)$(PREFIX)/bin/cairn-push' '$(DESTDIR)$(UNITDIR)/cairn-push.service' \
		'$(DESTDIR)$(PREFIX)/share/man/man1/cairn-push.1'
	rm -f '$(DESTDIR)$(PREFIX)/bin/cairn' '$(DESTDIR)$(PREFIX)/share/man/man1/cairn.1' \
		'$(DESTDIR)$(PREFIX)/share/man/man5/cairn.conf.5' '$(DESTDIR)$(COMPLETION)' \
		'$(DESTDIR)$(PREFIX)/lib/sysusers.d/cairn.conf' '$(DESTDIR)$(UNITDIR)/cairn.service' \
		'$(DESTDIR)$(PREFIX)/share/doc/cairn/examples/cairn.conf'

# It is built in a copy, because dpkg-buildpackage cleans the tree and writes beside it.
PACKAGED := Makefile README.md base binary bpf commands daemon debian docs output runtimes \
	scripts symbolizer systemd unwinders
deb: $(DEB)
$(DEB): $(shell find $(PACKAGED) -type f) | $(SYSROOT)
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/cairn
	cp -a $(PACKAGED) $(BUILD)/deb/cairn
	cd $(BUILD)/deb/cairn && env -u MAKEFLAGS -u BUILD SYSROOT=$(SYSROOT) dpkg-buildpackage \
		--build=binary --no-sign $(if $(SYSROOT),--host-arch=$(ARCH) --no-check-builddeps)
	cp $(BUILD)/deb/$(@F) $@

tracked = $(shell find . -name .git -prune -o -path './build*' -prune -o -name '$(1)' -print)
C_FILES = $(call tracked,*.[ch]) $(call tracked,*.cpp)
TIDY_TARGETS := $(patsubst ./%,tidy/%,$(call tracked,*.c))
TIDY_TARGETS := $(filter-out $(FOREIGN_SOURCES:%=tidy/%),$(TIDY_TARGETS))
SHELL_FILES = $(shell grep -rlE '^\#!/bin/(ba)?sh' scripts tests .ci debian packaging) \
	scripts/cairn.bash

ESLINT = NODE_PATH=/usr/share/nodejs eslint --format unix

lint: $(TIDY_TARGETS)
	@clang-format --dry-run -Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	black --quiet --diff --check --line-length 100 tests
	flake8 tests
	@! gofmt -l tests | grep .
	tsc --project output/html
	$(ESLINT) output/html
	@# No linter can parse a call of one of V8's intrinsics, such as %CompileBaseline(f), and this
	@# one cannot parse a #private name. So both lose their signs first.
	@for file in $$(find tests -name '*.js' -o -name '*.mjs'); do \
		sed -E 's/[%\#](\w+\()/\1/g' $$file | $(ESLINT) --stdin --stdin-filename $$file || exit; \
	done
	scripts/check-includes

# How far the analyzer explores each function. Its own default, 225000, takes four times as long.
TIDY_NODES ?= 25000
TIDY = clang-tidy --quiet $< -- -fno-caret-diagnostics \
	-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
tidy/%: TIDY_FLAGS = $(LANGUAGE)
tidy/%: % $(SKELETONS)
	@$(TIDY) $(TIDY_FLAGS)

# Builds with clang and for AArch64. CI runs this beside the tests, so it prints only errors.
# clang's warnings come before it optimizes, so it is spared that.
.PHONY: other-builds
other-builds:
	@$(MAKE) WERROR=1 CC=clang CFLAGS=-O0 SANITIZE= BUILD=$(BUILD)/clang \
		all test-programs > /dev/null
	@$(MAKE) WERROR=1 ARCH=arm64 BUILD=$(BUILD)/arm64 static > /dev/null

format:
	@clang-format -i $(C_FILES)
	black --quiet --line-length 100 tests
	gofmt -w tests

clean:
	rm -rf $(BUILD)

# Each folder of tests adds its own targets, and hangs those for every run on `test`.
-include $(wildcard packaging/rules.mk) $(sort $(wildcard tests/*/rules.mk))
-include $(shell find $(BUILD) \( -name deb -o -name sysroot -o -name newer-runtimes \
	-o -name pythons -o -name jdks -o -path '$(BUILD)/arm64' \) -prune \
	-o -name '*.d' -type f -print 2>/dev/null)

endif # No `deps` among the goals.
