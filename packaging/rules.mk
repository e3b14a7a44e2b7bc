# The rpm and the container image. Both hold the static file.

.PHONY: rpm image

RPM := $(BUILD)/cairn-$(VERSION)-1.$(MACHINE).rpm
IMAGE := $(BUILD)/cairn-$(VERSION)-$(ARCH).oci.tar
STATIC_FILES := $(BUILD)/static/cairn $(BUILD)/static/NOTICES
# Every file gets the release's date, so that two builds give the same bytes.
SOURCE_DATE_EPOCH ?= $(shell date +%s -d "$$(sed -n 's/^ -- .*>  //p' debian/changelog | head -n 1)")

rpm: $(RPM)
$(RPM): override DESTDIR = $(BUILD)/rpm/installed
$(RPM): override PREFIX = /usr
$(RPM): override UNITDIR = /usr/lib/systemd/system
$(RPM): $(STATIC_FILES) $(BUILD)/cairn.1 $(BUILD)/cairn.conf.5 packaging/rpm/cairn.spec \
		scripts/cairn.bash $(wildcard systemd/cairn.*) README.md LICENSE
	@rm -rf $(BUILD)/rpm
	@$(call install_cairn,$<)
	$(call show,RPM) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) rpmbuild --quiet -bb \
		--target $(MACHINE)-linux --define '_topdir $(abspath $(BUILD)/rpm)' \
		--define '_sourcedir $(CURDIR)' --define 'cairn_version $(VERSION)' \
		--define 'cairn_notices $(abspath $(BUILD)/static/NOTICES)' packaging/rpm/cairn.spec \
		> /dev/null && \
	cp $(BUILD)/rpm/RPMS/$(MACHINE)/$(@F) $@

image: $(IMAGE)
$(IMAGE): $(STATIC_FILES) packaging/make-image
	$(call show,IMAGE) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) packaging/make-image \
		$(BUILD)/static $(VERSION) $(ARCH) > $@
