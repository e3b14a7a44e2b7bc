"""The package and its service on stock Debian 12. One guest serves all, so the purge comes last."""

import pytest

from guest import FIXED_ADDRESSES, USER, Guest
from harness import DEB, ROOT, build, run, total
from installed import ALL_TIME, CONFIG, STORE, Service, eventually
from recording import assert_called_from_main, kernel_frames, sysctl

FOREVER_MS = 1000000
MAX_LOSS_SECONDS = 10
MONTH_SECONDS = 30 * 86400
LOAD = str(ROOT / "tests" / "vm" / "fixtures" / "load.c")


@pytest.fixture(scope="module")
def service(programs, tmp_path_factory):
    directory = tmp_path_factory.mktemp("service")
    with Guest("6.1", directory, settings=FIXED_ADDRESSES) as guest:
        for program in programs:
            guest.copy_in(program, f"/usr/local/bin/{program.name}")
        guest.run(f"chmod 700 /home/{USER}")
        service = Service(guest, directory)
        service.install(DEB)
        yield service


@pytest.fixture
def guest(service):
    return service.guest


@pytest.fixture
def configure(service, guest):
    original = guest.read(CONFIG)
    yield lambda text: guest.write(CONFIG, text)
    guest.write(CONFIG, original)
    service.systemctl("reload")
    service.wait_for_status(rate_hz=19)


@pytest.fixture
def random_addresses(guest):
    """Undoes FIXED_ADDRESSES, for a test of how the daemon finds the files that a program maps."""
    with sysctl(guest, "kernel.randomize_va_space", 2):
        yield


def copy_home(guest, *files):
    for file in files:
        guest.run(f"cat > {file.name}; chmod 700 {file.name}", input=file.read_bytes(), user=USER)


def assert_samples_a_new_unit(service, name, *prefix):
    with service.unit(name, *prefix, "load", FOREVER_MS):
        profile = service.wait_for_samples("work", "--unit", name)
    assert_called_from_main(profile, "work")
    assert "warning" not in profile.log


def test_installing_starts_the_service(service, guest):
    assert (service.systemctl("is-enabled"), service.show("SubState")) == ("enabled", "running")
    state = service.status()
    assert (state["health"], state["rate_hz"]) == ("ok", 19)
    assert state["pid"] == int(service.show("MainPID"))
    assert guest.read("/proc/sys/kernel/perf_event_paranoid") == "3\n"
    assert guest.run("systemctl is-system-running").stdout == "running\n"
    lines = [line for line in service.log().splitlines() if "cairn.service" not in line]
    assert lines == [f"cairn: sampling at 19 Hz into {STORE}"]


def test_a_unit_has_whole_stacks_with_named_kernel_frames(service):
    with service.unit("reader", "-p", "DynamicUser=yes", "load", FOREVER_MS, "/dev/zero"):
        profile = service.wait_for_samples("read_zero_[k]", "--unit", "reader")

    assert_called_from_main(profile, "work")
    assert {stack.process for stack in profile.stacks} <= {"load", "(load)", "systemd"}
    for stack in profile.through("read_zero_[k]"):
        assert kernel_frames(stack)[:4] == [
            "entry_SYSCALL_64_after_hwframe",
            "do_syscall_64",
            "__x64_sys_pread64",
            "vfs_read",
        ], stack


@pytest.mark.usefixtures("random_addresses")
def test_a_program_in_a_private_home_is_named_from_its_debug_file(service, guest, tmp_path):
    program, debug = build(tmp_path / "mine", LOAD, "-Dwork=my_work"), tmp_path / "mine.debug"
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    copy_home(guest, program, debug)

    with guest.start("./mine", FOREVER_MS, user=USER) as job:
        profile = service.wait_for_samples("__libc_start_main", "-p", job.pid, at_least=30)
    assert_called_from_main(profile, "my_work")


@pytest.mark.usefixtures("random_addresses")
def test_a_program_that_has_gone_before_it_is_looked_at_is_named(service, guest, tmp_path):
    copy_home(guest, build(tmp_path / "brief", LOAD, "-Dwork=brief_work"))
    worker = service.child("cairn-worker")
    guest.run(f"kill -STOP {worker}; /home/{USER}/brief 500; kill -CONT {worker}")
    service.flush()

    assert_called_from_main(service.query("--comm", "brief"), "brief_work", at_least=1)


def test_only_root_and_the_group_may_query(service, guest):
    guest.run("useradd --create-home --groups cairn member")
    service.flush()

    assert service.query(user="member").stacks
    assert guest.run("cairn status", user="member").stdout.startswith("Health:   ok")
    assert guest.run(f"rm -f {STORE}/status.json", user="member", check=False).returncode == 1
    for command in ("query", "status"):
        result = guest.run("cairn", command, user=USER, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "use sudo, or join the group cairn" in result.stderr


def test_nothing_runs_as_root_and_the_worker_has_no_capabilities(service, guest):
    def status_of(pid):
        lines = guest.read(f"/proc/{pid}/status").splitlines()
        return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}

    main, worker = status_of(service.status()["pid"]), status_of(service.child("cairn-worker"))
    dac_read_search, sys_ptrace, sys_admin, syslog = 1 << 2, 1 << 19, 1 << 21, 1 << 34
    assert int(main["CapBnd"], 16) == dac_read_search | sys_ptrace | sys_admin | syslog
    assert "0" not in " ".join(s[ids] for s in (main, worker) for ids in ("Uid", "Gid")).split()
    assert [int(worker[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")] == [0] * 4
    assert worker["NoNewPrivs"] == "1"
    assert int(worker["Seccomp_filters"]) == int(main["Seccomp_filters"]) + 1


def test_reload_applies_good_settings_and_keeps_them_after_bad_ones(service, guest, configure):
    pid = service.status()["pid"]
    configure("rate = 29\n")
    service.systemctl("reload")
    service.wait_for_status(rate_hz=29)

    configure("rate = 39\nmax_age = soon\n")
    assert guest.run("systemctl", "reload", "cairn", check=False).returncode != 0
    service.systemctl("kill", "--kill-whom=main", "--signal=HUP")
    eventually(lambda: "reload failed" in service.show("StatusText"))
    eventually(lambda: f"{CONFIG}:2: max_age takes" in service.log())
    state = service.status()
    assert (state["health"], state["rate_hz"], state["pid"]) == ("ok", 29, pid)


def test_sigusr1_to_the_whole_unit_raises_the_rate(service):
    before = service.status()
    service.systemctl("kill", "-s", "USR1")
    service.wait_for_status(rate_hz=99)
    assert_samples_a_new_unit(service, "boosted")

    after = service.status()
    assert (after["pid"], after["worker_restarts"]) == (before["pid"], before["worker_restarts"])
    periods = {s.weight // s.count for s in service.samples() if s.task.unit == "boosted.service"}
    assert periods == {10**9 // 99}
    service.systemctl("restart")


def test_a_cpu_that_leaves_and_returns_is_sampled_again(service, guest):
    before = service.status()
    guest.run("echo 0 > /sys/devices/system/cpu/cpu1/online")
    try:
        assert_samples_a_new_unit(service, "alone")
    finally:
        guest.run("echo 1 > /sys/devices/system/cpu/cpu1/online")
    assert_samples_a_new_unit(service, "returned", "-p", "CPUAffinity=1")

    after = service.status()
    assert (after["pid"], after["worker_restarts"]) == (before["pid"], before["worker_restarts"])


def assert_kept_until(service, unit, earlier, end):
    """What a query had shown is still there, and so is all but the last seconds before `end`."""
    profile = service.query("--unit", unit)
    assert total(profile.through("work")) >= total(earlier.through("work"))
    assert_called_from_main(profile, "work")

    seconds = [s.second for s in service.samples() if s.task.unit == f"{unit}.service"]
    loss = end - max(second for second in seconds if second <= end)
    print(f"lost at most {loss:.1f} s")
    assert loss <= MAX_LOSS_SECONDS


def run_for_longer_than_may_be_lost(service, unit):
    start = service.now()
    profile = service.wait_for_samples("work", "--unit", unit)
    eventually(lambda: service.now() > start + MAX_LOSS_SECONDS + 2)
    return profile


def test_after_kill_9_it_is_restarted_and_has_lost_seconds(service, guest):
    pid = service.status()["pid"]
    with service.unit("killed", "load", FOREVER_MS):
        earlier = run_for_longer_than_may_be_lost(service, "killed")
        end = float(guest.run(f"date +%s.%N; kill -KILL {pid}").stdout)
    eventually(lambda: (found := service.status())["health"] == "ok" and found["pid"] != pid)

    assert service.show("NRestarts") == "1"
    assert_kept_until(service, "killed", earlier, end)
    assert_samples_a_new_unit(service, "restarted")


def test_after_a_power_cut_it_starts_and_has_lost_seconds(service, guest):
    guest.run(f"sync; systemd-run --quiet --unit=cut load {FOREVER_MS}")
    earlier = run_for_longer_than_may_be_lost(service, "cut")
    end = float(guest.run("echo unsynced > /root/control; date +%s.%N").stdout)
    guest.cut_power()

    assert guest.boot() == "running"
    assert guest.run("test -s /root/control", check=False).returncode == 1
    assert_kept_until(service, "cut", earlier, end)
    assert_samples_a_new_unit(service, "booted")
    assert "gap: nothing is stored" in service.query("--since", f"@{int(end) - 5}").log


def test_a_full_disk_pauses_writing_even_across_a_restart(service, guest):
    service.flush()
    # What fallocate leaves is too little for it, and enough for a few blocks.
    guest.run("fallocate -l 2G /filler || cat /dev/zero > /crumbs", check=False)
    try:
        with service.unit("unstored", "load", FOREVER_MS):
            service.systemctl("restart")
            paused = service.wait_for_status(health="paused")
        assert "No space left on device" in guest.run("cairn status").stdout
        assert service.query().stacks
    finally:
        guest.run("rm -f /filler /crumbs")

    assert_samples_a_new_unit(service, "resumed")
    state = service.status()
    assert (state["health"], state["pid"]) == ("ok", paused["pid"])
    assert state["lost_in_store"] > 0 and "were lost" in service.query().log


def test_clock_steps_lose_nothing(service, guest):
    service.systemctl("stop")
    before = sum(sample.count for sample in service.samples())
    service.systemctl("start")

    # Each is beyond the retention. The last puts the clock right.
    for name, months in (("ahead", 1), ("behind", -2), ("right", 1)):
        guest.run(f"date -s @$(($(date +%s) + {months * MONTH_SECONDS}))")
        assert_samples_a_new_unit(service, name)
        assert service.status()["health"] == "ok"
    service.systemctl("stop")
    state, after = service.status(), sum(sample.count for sample in service.samples())
    profile = service.query(*ALL_TIME, "--group-by", "unit")
    service.systemctl("start")

    assert (state["lost"], after) == (state["lost_in_kernel"], before + state["samples"])
    units = {stack.process for stack in profile.through("work")}
    assert units >= {"ahead.service", "behind.service", "right.service"}


def test_an_upgrade_keeps_history_and_settings_and_restarts(service, guest, configure, tmp_path):
    run("dpkg-deb", "--raw-extract", DEB, tmp_path / "next")
    run("sed", "-i", "/^Version:/s/$/+next/", tmp_path / "next" / "DEBIAN" / "control")
    run("dpkg-deb", "--root-owner-group", "-Znone", "-b", "next", "next.deb", cwd=tmp_path)
    service.flush()
    pid, before = service.status()["pid"], service.samples()
    configure("rate = 29\n")

    service.install(tmp_path / "next.deb")

    assert guest.run("dpkg-query --show cairn").stdout.endswith("+next\n")
    state = service.status()
    assert (state["health"], state["rate_hz"]) == ("ok", 29) and state["pid"] != pid
    assert guest.run(f"readlink /proc/{state['pid']}/exe").stdout == "/usr/bin/cairn\n"
    assert before and {s[:3] for s in before} <= {s[:3] for s in service.samples()}
    assert_samples_a_new_unit(service, "upgraded")


def test_removing_keeps_the_history_and_purging_leaves_nothing(service, guest):
    guest.run("dpkg --remove cairn")
    assert guest.run("pgrep --uid cairn", check=False).returncode == 1
    assert service.samples() and guest.read(CONFIG)

    guest.run("dpkg --purge cairn")
    places = "/etc /usr/bin /usr/lib/systemd /usr/lib/sysusers.d /usr/share /var/lib"
    assert guest.run(f"find {places} -name '*cairn*'").stdout == ""
    assert service.show("LoadState") == "not-found"
    assert guest.run("systemctl is-system-running").stdout == "running\n"
