"""What a worker that has been taken over can get from the opener. Every process here is ours."""

import contextlib
import errno
import os
import pathlib
import shutil
import signal
import subprocess
import types

import pytest

from driving import SHELL, driven, in_mount_namespace, named, recording, status, youngest
from harness import ROOT, build, child_named, run, running, waits_for_samples, wait_until
from service import inside

BY_MAPPING, BY_OWN_ROOT, BY_EXECUTABLE, BY_ANCESTOR, BY_NAMESPACE, BY_HOST, BY_PART = range(7)
ELF = shutil.which("sleep")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Gives a function that sends one request to the opener of a running cairn."""
    program = tmp_path_factory.mktemp("hostile") / "hostile_worker"
    build(program, "hostile_worker.c", ROOT / "daemon/sandbox/channel.c")

    def stop_between_requests(worker):
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: status(worker)["State"][0] == "T")
        return waits_for_samples(worker) or os.kill(worker, signal.SIGCONT)

    def ask(cairn, request, whole=False, **fields):
        worker, opener = child_named(cairn, "cairn-worker"), child_named(cairn, "cairn-opener")
        words = [f"{name}={value}" for name, value in fields.items()]
        wait_until(lambda: waits_for_samples(worker) and stop_between_requests(worker))
        try:
            answer = run(program, worker, opener, request, *words).stdout.split()
            return answer if whole else answer[0]
        finally:
            os.kill(worker, signal.SIGCONT)

    return ask


def code_of(pid):
    """The first executable mapping. In these programs, one of data follows with no gap."""
    lines = [line.split() for line in open(f"/proc/{pid}/maps")]
    start, end = next(fields[0] for fields in lines if fields[1] == "r-xp").split("-")
    assert any(fields[0].startswith(f"{end}-") for fields in lines)
    return {"start": int(start, 16), "end": int(end, 16)}


def namespace_of(pid):
    return os.stat(f"/proc/{pid}/ns/mnt").st_ino


def gone_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid


@contextlib.contextmanager
def perf_map(pid):
    path = pathlib.Path(f"/tmp/perf-{pid}.map")
    path.write_text("1000 10 private_function\n")
    try:
        yield path
    finally:
        path.unlink()


@pytest.fixture(params=["bpf", "perf"])
def host(request, daemon, hostile, tmp_path):
    """A daemon with one target, one process that is excluded, and one that is not included."""
    app = named(tmp_path / "app", "work", "-Wl,-z,separate-code")
    daemon.capture = request.param
    daemon.configure(f"exclude_cgroups = /{daemon.cgroup.name}/secret")
    with (
        driven(*inside(daemon.cgroup / "open", app)) as target,
        driven(*inside(daemon.cgroup / "secret", app)) as excluded,
        driven(app) as outsider,
        daemon.running(),
    ):
        yield types.SimpleNamespace(
            ask=lambda *words, **fields: hostile(daemon.process.pid, *words, **fields),
            target=target.pid,
            others=[excluded.pid, outsider.pid],
        )
    assert daemon.status()["worker_restarts"] == 0


def test_only_a_process_in_the_targets_cgroups_is_served(host):
    def answers(pid):
        with perf_map(pid):
            return [
                host.ask("maps", pid=pid),
                host.ask("status", pid=pid),
                host.ask("perf_map", pid=pid),
                host.ask("memory", pid=pid, size=16, **code_of(pid)),
                *(
                    host.ask("mapped", pid=pid, route=route, path=ELF, **code_of(pid))
                    for route in (BY_MAPPING, BY_OWN_ROOT, BY_EXECUTABLE, BY_PART)
                ),
            ]

    assert answers(host.target) == ["ok"] * 8
    for pid in host.others:
        assert answers(pid) == ["EPERM"] * 4 + ["ENOENT"] * 4


def test_for_remedies_it_serves_only_a_targets_flags_and_lists_of_packages(host):
    def data(path, pid=host.target):
        return host.ask("package_data", pid=pid, route=BY_OWN_ROOT, path=path)

    assert host.ask("flags", pid=host.target) == data("/etc/os-release") == "ok"
    assert host.ask("flags", pid=host.others[0]) == "EPERM"
    assert data("/etc/os-release", host.others[0]) == "ENOENT"
    for path in ("/etc/passwd", f"/proc/{host.target}/environ", "/var/lib/pacman/local/../files"):
        assert data(path) == "EPERM"


def test_source_is_served_only_if_asked_for_and_only_public_source(record, hostile, tmp_path):
    for name, mode in {"app.c": 0o644, "private.c": 0o600, "notes.txt": 0o644}.items():
        (tmp_path / name).write_text("text\n")
        (tmp_path / name).chmod(mode)
    (tmp_path / "link.c").symlink_to(tmp_path / "notes.txt")

    with driven(named(tmp_path / "app", "work")) as target, running("sleep", 600) as outsider:

        def ask(cairn, path, route=BY_HOST, pid=target.pid):
            return hostile(cairn.pid, "source", pid=pid, route=route, path=tmp_path / path)

        with recording(record, "-p", target.pid) as cairn:
            assert ask(cairn, "app.c") == "EPERM"
        with recording(record, "-p", target.pid, "--source", "work") as cairn:
            assert ask(cairn, "app.c") == ask(cairn, "app.c", BY_OWN_ROOT) == "ok"
            assert ask(cairn, "private.c") == "EACCES"
            assert ask(cairn, "notes.txt") == ask(cairn, "link.c") == "ENOEXEC"
            assert ask(cairn, "app.c", BY_OWN_ROOT, outsider.pid) == "EPERM"
            assert ask(cairn, "app.c", BY_ANCESTOR) == "EPERM"
            assert ask(cairn, f"/proc/{outsider.pid}/root{tmp_path}/app.c") == "ENOENT"


# Prints where its loop, a code object and a secret are.
PYTHON = """
import ctypes, sys
code, secret = compile("0", "", "eval"), bytes(range(256))
print("ready", flush=True)
input()
print(ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, ctypes.c_void_p).value)
print(id(code), id(secret), "ready", sep="\\n", flush=True)
input()
"""


def test_of_a_heap_it_serves_only_the_functions_of_a_targets_runtime(daemon, hostile, tmp_path):
    python, app = ["/usr/bin/python3", "-c", PYTHON], named(tmp_path / "app", "work")
    with (
        driven(*inside(daemon.cgroup / "open", *python)) as target,
        driven(*inside(daemon.cgroup / "open", app)) as native,
        driven(*python) as outsider,
    ):
        places = {process: [*map(int, process.tell(""))] for process in (target, outsider)}
        loop, code, secret = places[target]

        def answers(process, start, function):
            fields = {"pid": process.pid, "start": start, "function": function}
            return [hostile(daemon.process.pid, kind, **fields) for kind in ("runtime", "function")]

        with daemon.running():
            assert answers(target, loop, code) == ["ok", "ok"]
            assert answers(target, loop, secret) == ["ok", "ENOENT"]
            assert answers(target, loop + 8, code) == ["EPERM"] * 2
            assert answers(target, secret, code) == ["EPERM"] * 2
            assert answers(outsider, *places[outsider][:2]) == ["EPERM"] * 2
            assert answers(native, code_of(native.pid)["start"], 0) == ["EPERM"] * 2
        daemon.configure("runtimes = no")
        with daemon.running():
            assert answers(target, loop, code) == ["EPERM"] * 2


MAX_PIECES, MAX_PIECES_BYTES, DATA_BYTES = 128, 48 << 10, 64 << 10


@pytest.fixture(scope="module")
def like_jvm(tmp_path_factory):
    return build(tmp_path_factory.mktemp("jvm") / "like_jvm", "like_jvm.c", "-rdynamic")


def entry_and_data(process):
    return [int(line, 16) for line in process.tell("where")]


@pytest.fixture
def jvm(daemon, hostile, like_jvm):
    """A target that passes for a JVM. `read` asks for pieces, each an address and a size."""
    with driven(*inside(daemon.cgroup / "open", like_jvm)) as target:
        entry, data = entry_and_data(target)

        def read(*pieces, pid=target.pid, start=entry, **fields):
            fields["pieces"] = ",".join(f"{address}:{size}" for address, size in pieces)
            return hostile(daemon.process.pid, "pieces", True, pid=pid, start=start, **fields)

        yield types.SimpleNamespace(read=read, process=target, entry=entry, data=data)


def test_pieces_are_served_only_from_a_targets_jvm(daemon, jvm, like_jvm, tmp_path):
    daemon.configure(f"exclude_cgroups = /{daemon.cgroup.name}/secret")
    with (
        driven(like_jvm) as outsider,
        driven(*inside(daemon.cgroup / "secret", like_jvm)) as excluded,
        driven(*inside(daemon.cgroup / "open", named(tmp_path / "app", "work"))) as native,
        driven(*inside(daemon.cgroup / "open", "/usr/bin/python3", "-c", PYTHON)) as python,
        daemon.running(),
    ):
        assert jvm.read((jvm.data, 2)) == ["ok", "+abab"]
        for wrong_entry in (jvm.entry + 1, jvm.data, 0):
            assert jvm.read((jvm.data, 2), start=wrong_entry) == ["EPERM"]

        for other in (outsider, excluded):
            entry, data = entry_and_data(other)
            for tid in (other.pid, jvm.process.pid):
                assert jvm.read((data, 2), pid=other.pid, tid=tid, start=entry) == ["ESRCH"]
            assert jvm.read((data, 2), tid=other.pid) == ["ok", "-0000"]

        code = code_of(native.pid)["start"]
        assert jvm.read((code, 2), pid=native.pid, start=code) == ["EPERM"]
        loop, _, secret = map(int, python.tell(""))
        assert jvm.read((secret, 2), pid=python.pid, start=loop) == ["EPERM"]

        (daemon.cgroup / "secret/cgroup.procs").write_text(str(jvm.process.pid))
        assert jvm.read((jvm.data, 2)) == ["ESRCH"]


def test_no_pieces_are_served_without_runtimes(daemon, jvm, record, hostile):
    daemon.configure("runtimes = no")
    with daemon.running():
        assert jvm.read((jvm.data, 2)) == ["EPERM"]

    fields = {"pid": jvm.process.pid, "start": jvm.entry, "pieces": f"{jvm.data}:2"}
    for options, answer in [([], "ok"), (["--no-runtimes"], "EPERM")]:
        with recording(record, "-p", jvm.process.pid, *options) as cairn:
            assert hostile(cairn.pid, "pieces", **fields) == answer


def test_no_pieces_are_served_after_an_exec(daemon, jvm):
    with daemon.running():
        assert jvm.read((jvm.data, 2)) == ["ok", "+abab"]
        jvm.process.tell("exec")
        piece = (code_of(jvm.process.pid)["start"], 2)
        assert jvm.read(piece) in (["ESRCH"], ["EPERM"])
        assert jvm.read(piece) == ["EPERM"]


def test_a_jvms_memory_that_outlives_an_exec_does_not_open_the_new_programs(daemon, jvm):
    with daemon.running():
        assert jvm.read((jvm.data, 2)) == ["ok", "+abab"]
        jvm.process.tell("share", "exec")
        answer = jvm.read((code_of(jvm.process.pid)["start"], 2))

    assert answer in (["ESRCH"], ["EPERM"], ["ok", "-0000"])


def test_pieces_are_limited_in_size_and_number(daemon, jvm):
    most, half = [(jvm.data, 1)] * MAX_PIECES, (jvm.data, MAX_PIECES_BYTES // 2)
    with daemon.running():
        assert jvm.read(*most) == ["ok"] + ["+ab"] * MAX_PIECES
        assert jvm.read(half, half) == ["ok"] + ["+" + "ab" * half[1]] * 2
        for count in (MAX_PIECES + 1, 2**32 - 1):
            assert jvm.read(*most, count=count) == ["EPERM"]
        assert jvm.read(half, half, (jvm.data, 1)) == ["EPERM"]
        assert jvm.read((jvm.data, 2**64 - 1), (jvm.data, 2)) == ["EPERM"]


def test_a_piece_that_fails_shows_nothing_of_the_opener(daemon, jvm):
    hole = jvm.data + DATA_BYTES
    with daemon.running():
        for address in (hole, 0, 2**63, 2**64 - 1):
            # The first answer leaves its bytes where the opener makes the second.
            assert jvm.read((jvm.data, MAX_PIECES_BYTES))[0] == "ok"
            assert jvm.read((address, MAX_PIECES_BYTES)) == ["ok", "-" + "00" * MAX_PIECES_BYTES]

        answer = jvm.read((hole, 2), (jvm.data, 1), (hole - 1, 3), (jvm.data, 2))
        assert answer in [["ok", "-0000", "+ab", cut, "+abab"] for cut in ("-ab0000", "-000000")]


def test_a_target_cannot_vouch_for_another_process(host):
    for pid in host.others:
        assert host.ask("maps", pid=pid, tid=host.target) == "EPERM"
        with perf_map(pid):
            for claimant in (host.target, gone_pid()):
                fields = {"inner_pid": pid, "namespace": namespace_of(pid)}
                assert host.ask("perf_map", pid=claimant, **fields) == "EPERM"


def test_a_private_map_of_a_process_that_has_changed_its_user_is_refused(host):
    with driven(*SHELL, user=1234) as outsider, perf_map(outsider.pid) as path:
        path.chmod(0o600)
        fields = {"inner_pid": outsider.pid, "namespace": namespace_of(outsider.pid)}
        assert host.ask("perf_map", pid=gone_pid(), **fields) == "EPERM"


def test_a_target_in_a_pid_namespace_may_write_its_map_as_it_exits(hostile, record):
    """Its map is /tmp/perf-1.map, which the first process of another namespace would find too."""
    private_tmp = in_mount_namespace('mount -t tmpfs none /tmp; exec "$@"')
    new_pids = ["unshare", "--pid", "--fork", "--kill-child"]
    with driven(*private_tmp, *new_pids, *SHELL) as outsider:
        enter = ["nsenter", f"--mount=/proc/{outsider.pid}/ns/mnt", "--"]
        with driven(*enter, *new_pids, *SHELL) as target:
            pid = youngest(target.pid)
            fields = {"pid": pid, "inner_pid": 1, "namespace": namespace_of(pid)}
            with driven(*SHELL) as other, recording(record, "-p", f"{pid},{other.pid}") as cairn:
                assert hostile(cairn.pid, "perf_map", **fields) == "ENOENT"
                target.tell("echo 1000 10 f > /tmp/perf-1.map")
                target.end()
                assert hostile(cairn.pid, "perf_map", **fields) == "ok"


def test_a_target_that_has_gone_leaves_its_perf_map(host):
    pid = gone_pid()
    with perf_map(pid):
        assert host.ask("perf_map", pid=pid, namespace=namespace_of(host.target)) == "ok"


def test_a_process_that_leaves_the_cgroup_is_no_longer_served(host, daemon):
    assert host.ask("maps", pid=host.target) == "ok"
    (daemon.cgroup / "secret/cgroup.procs").write_text(str(host.target))
    assert host.ask("maps", pid=host.target) == "EPERM"


@pytest.mark.parametrize("below, answer", [("open", "ok"), ("secret", "ENOENT")])
def test_an_excluded_container_lends_nobody_its_root(host, daemon, tmp_path, below, answer):
    private = tmp_path / "private"
    private.mkdir()
    enclosure = in_mount_namespace(f'mount -t tmpfs none {private}; cp {ELF} {private}; exec "$@"')
    with driven(*inside(daemon.cgroup / below, *enclosure, *SHELL)) as shell:
        ways = {"ancestor": shell.pid, "namespace": namespace_of(shell.pid)}
        fields = {"pid": gone_pid(), "path": private / "sleep", **ways}

        assert host.ask("mapped", route=BY_ANCESTOR, **fields) == answer
        assert host.ask("mapped", route=BY_NAMESPACE, **fields) == answer
        assert host.ask("debug_in_target", **fields) == answer


def test_a_read_stays_within_one_mapping_of_code(host):
    end = code_of(host.target)["end"]
    for start, size, answer in [
        (end - 256, 256, "ok"),
        (end - 255, 256, "EPERM"),
        (end - 1, 2, "EPERM"),
        (end, 1, "EPERM"),
        (end - 1024, 257, "EPERM"),
        (2**64 - 1, 2, "EPERM"),
    ]:
        assert host.ask("memory", pid=host.target, start=start, size=size) == answer, (start, size)


def test_only_code_is_served_by_path(host, tmp_path):
    core = bytearray(pathlib.Path(ELF).read_bytes())
    core[16] = 4  # ET_CORE
    (tmp_path / "core").write_bytes(core)
    (tmp_path / "password").write_text("a secret\n")
    os.mkfifo(tmp_path / "pipe")
    for path, answer in [
        (ELF, "ok"),
        (tmp_path / "core", "ENOEXEC"),
        (tmp_path / "password", "ENOEXEC"),
        (tmp_path / "pipe", "ENOENT"),
        (f"/proc/{host.others[0]}/environ", "ENOENT"),
    ]:
        assert host.ask("mapped", pid=host.target, route=BY_HOST, path=path) == answer, path
    assert host.ask("mapped", pid=host.target, route=BY_PART + 1, path=ELF) == "EPERM"


def test_the_daemon_serves_nothing_that_only_an_option_needs(host):
    assert host.ask("debug_of_user", path=ELF) == "EPERM"
    assert host.ask("download", path="abcdef") == "EPERM"
    assert host.ask("sleepers") == "EPERM"
    assert host.ask("kernel_names", count=65) == "EPERM"


@pytest.mark.parametrize("host", ["perf"], indirect=True)
def test_without_bpf_only_targets_are_described(host, daemon):
    assert host.ask("task", pid=host.target) == "ok"
    assert [host.ask("task", pid=pid) for pid in host.others] == ["EXDEV"] * 2
    with running("true") as zombie:
        wait_until(lambda: status(zombie.pid)["State"][0] == "Z")
        assert host.ask("task", pid=zombie.pid) == "ESRCH"
    assert host.ask("cgroup", id=(daemon.cgroup / "secret").stat().st_ino) == "EPERM"


def test_a_recording_serves_what_its_options_need(record, hostile, tmp_path):
    debug = tmp_path / "debug"
    for folder in (debug, tmp_path / "debug2"):
        folder.mkdir()
        shutil.copy(ELF, folder)
    paths = [debug / "sleep", tmp_path / "debug2/sleep", debug / "../debug2/sleep", ELF]

    def answers(*options):
        with recording(record, "-p", target.pid, *options) as cairn:
            assert hostile(cairn.pid, "maps", pid=other.pid) == "EPERM"
            return [
                hostile(cairn.pid, "kallsyms"),
                hostile(cairn.pid, "kernel_names", count=1),
                hostile(cairn.pid, "node_names"),
                *(hostile(cairn.pid, "debug_of_user", path=path) for path in paths),
            ]

    with driven(*SHELL) as target, driven(*SHELL) as other:
        assert answers("--no-kernel") == ["EPERM"] * 7
        assert answers("--debug-dir", debug, "--group-by", "pod") == ["ok"] * 4 + ["EPERM"] * 3


def test_what_the_opener_logs_reaches_the_user(record):
    with driven(*SHELL) as target:
        with recording(record, "--capture", "bpf", "-p", target.pid) as cairn:
            opener = child_named(cairn.pid, "cairn-opener")
            refuse = ["strace", "-p", str(opener), "-e", f"inject=bpf:error={errno.EPERM}"]
            with subprocess.Popen(refuse, stderr=subprocess.DEVNULL) as tracer:
                wait_until(lambda: status(opener)["TracerPid"] != "0")
                target.tell("dd if=/dev/zero of=/dev/null bs=1M count=4000 2> /dev/null")
                cairn.catch_up()
                tracer.terminate()

    assert "\ncairn: kernel frames will have no names: loading BPF" in "\n" + cairn.profile.log
