"""cairn-push.service, set up as its manual says, with a server on the guest's loopback."""

from guest import FIXED_ADDRESSES, Guest
from harness import DEB
from installed import Service, eventually
from pprof_format import Pprof

INGEST = """#!/bin/sh
head -c "$CONTENT_LENGTH" > /srv/body
echo "$HTTP_AUTHORIZATION $QUERY_STRING" > /srv/request
mv /srv/body /srv/profile
printf 'Content-Type: text/plain\\r\\n\\r\\n'
"""
OPTIONS = """PUSH_OPTIONS=--url http://localhost:4040/cgi-bin --label env=prod \\
    --bearer-file /run/credentials/cairn-push.service/token
"""
DROP_IN = "[Service]\nLoadCredential=token:/etc/cairn/token\n"


def test_it_is_optional_unprivileged_and_removed_with_the_package(tmp_path):
    with Guest("6.1", tmp_path, settings=FIXED_ADDRESSES) as guest:

        def show(name):
            return guest.run(f"systemctl show --value -p {name} cairn-push").stdout.strip()

        Service(guest, tmp_path).install(DEB)
        assert (show("UnitFileState"), show("ActiveState")) == ("disabled", "inactive")

        guest.run("mkdir -p /srv/cgi-bin /run/systemd/system/cairn-push.service.d")
        guest.write("/srv/cgi-bin/ingest", INGEST, 0o755)
        guest.write("/etc/cairn/push.env", OPTIONS)
        guest.write("/etc/cairn/token", "s3cret\n", 0o600)
        guest.write("/run/systemd/system/cairn-push.service.d/token.conf", DROP_IN)
        guest.run("systemd-run --unit server busybox httpd -f -p 127.0.0.1:4040 -h /srv")
        guest.run("systemctl daemon-reload; systemctl enable --now cairn-push")
        eventually(
            lambda: show("SubState") != "running"
            or guest.run(
                "test -s /var/lib/cairn-push/position -a -e /srv/profile", check=False
            ).returncode
            == 0
        )

        log = guest.run("journalctl --output cat --unit cairn-push").stdout
        assert show("SubState") == "running" and "s3cret" not in log, log
        request = guest.read("/srv/request")
        assert request.startswith("Bearer s3cret name=cairn%7Bhost%3Dguest%2Cenv%3Dprod%7D&")
        assert Pprof(guest.read_bytes("/srv/profile")).total() > 0
        status = guest.read(f"/proc/{show('MainPID')}/status")
        assert "CapBnd:\t0000000000000000" in status and "Uid:\t0\t" not in status

        guest.run("dpkg --purge cairn")
        assert guest.run("pgrep -x cairn-push", check=False).returncode == 1
        assert guest.run("find /var/lib /etc/systemd -name '*cairn*'").stdout == ""
