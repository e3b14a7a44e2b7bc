"""The rpm's scriptlets, run by rpm under Debian's systemd."""

import os
import pathlib

from guest import FIXED_ADDRESSES, Guest
from installed import CONFIG, Service
from recording import assert_called_from_main

RPM = pathlib.Path(os.environ.get("RPM", "no-package-given-in-RPM"))
FOREVER_MS = 1000000


def test_install_upgrade_and_erase(programs, tmp_path):
    with Guest("6.1", tmp_path, settings=FIXED_ADDRESSES) as guest:
        service = Service(guest, tmp_path)
        guest.copy_in(programs[0], "/usr/local/bin/load")
        guest.copy_in(RPM, "/tmp/cairn.rpm")

        # This guest's /bin/sh is not in rpm's database.
        guest.run("rpm --install --nodeps /tmp/cairn.rpm")
        # Debian's presets enable a new service. Those of RHEL and SUSE do not.
        assert (service.systemctl("is-enabled"), service.show("SubState")) == ("enabled", "dead")
        service.systemctl("start")
        with service.unit("busy", "load", FOREVER_MS):
            assert_called_from_main(service.wait_for_samples("work", "--unit", "busy"), "work")

        # The scriptlets of both copies run, with the arguments of an upgrade.
        pid = service.status()["pid"]
        guest.write(CONFIG, "rate = 29\n")
        guest.run("rpm --reinstall --nodeps /tmp/cairn.rpm")
        assert service.systemctl("is-enabled") == "enabled"
        state = service.status()
        assert (state["health"], state["rate_hz"]) == ("ok", 29) and state["pid"] != pid

        guest.run("rpm --erase cairn")
        assert guest.run("pgrep --uid cairn", check=False).returncode == 1
        assert service.show("LoadState") == "not-found"
        left = guest.run("find /etc /usr/bin /usr/lib/sys* /usr/share -name '*cairn*'").stdout
        assert left.split() == ["/etc/cairn", f"{CONFIG}.rpmsave"]
        assert service.samples()
