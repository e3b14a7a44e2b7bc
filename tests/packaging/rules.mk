# The rpm, the image and `make deps`. tests/vm installs the first and runs the second.

.PHONY: test-rpm-image test-deps test-debian-13

test: test-rpm-image test-deps

test-rpm-image: $(RPM) $(IMAGE)
	RPM=$(RPM) IMAGE=$(IMAGE) CAIRN=$(BUILD)/static/cairn ARCH=$(ARCH) VERSION=$(VERSION) \
		$(PYTEST) tests/packaging/test_rpm.py tests/packaging/test_image.py

test-deps:
	$(PYTEST) tests/packaging/test_deps.py

test-debian-13:
	$(SUDO) tests/packaging/demo-on-debian trixie $(PACKAGED) LICENSE packaging \
		tests/fixtures/workload.sql

ifeq ($(ARCH),amd64)
test-vm: $(RPM) $(IMAGE)
test-vm: VM_SETTINGS += RPM=$(RPM) IMAGE=$(IMAGE)
endif
