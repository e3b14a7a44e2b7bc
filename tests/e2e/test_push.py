"""`cairn push`, from stores whose contents are known to a server on loopback."""

import base64
import collections
import contextlib
import os
import shutil
import socket
import ssl
import time

import pytest

from harness import CAIRN, run, running, wait_until
from history_format import SECOND, Sample, Span, Task, make_block, read_samples, write_segment
from history_format import script_frame
from pyroscope import LOST_ANSWER, MALFORMED, MIB, NO_INGESTER, NO_SEGMENT_WRITER
from pyroscope import RATE_LIMIT, SERIES_LIMIT, Proxy, Pyroscope, serving

ID = "4f1c" + "0" * 60
POSTGRES = Task(10, "postgres", "walwriter", "", "/system.slice/pg.service", "pg.service")
NGINX = Task(20, "nginx", "nginx", "", "/system.slice/docker.scope", "docker.scope", ID)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with serving(Pyroscope()) as server:
        yield server


@pytest.fixture
def start():
    """Ten minutes ago, at the start of a window."""
    return int(time.time()) // 15 * 15 - 600


class Pusher:
    def __init__(self, directory, server):
        self.store, self.state = directory / "store", directory / "position"
        self.log_path, self.url = directory / "push.log", server.url
        self.store.mkdir(exist_ok=True)

    def command(self, *arguments):
        places = ["--url", self.url, "--store", self.store, "--state", self.state]
        return [CAIRN, "push", *places, *arguments]

    def once(self, *arguments, status=0):
        result = run(*self.command("--once", *arguments), check=False)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        return result.stderr

    @property
    def log(self):
        return self.log_path.read_text()

    @contextlib.contextmanager
    def following(self, *arguments):
        with self.log_path.open("w") as log:
            with running(*self.command(*arguments), stderr=log) as process:
                wait_until(lambda: "sending" in self.log or process.poll() is not None)
                yield
                process.terminate()
                assert process.wait() == 0, self.log


@pytest.fixture
def push(tmp_path, server):
    return Pusher(tmp_path, server)


def block(first, seconds, tag="t"):
    """Each second has a stack of its own, so that one that is lost or repeated shows."""
    samples = [Sample(n, POSTGRES, [f"{tag}{n}"]) for n in range(first, first + seconds)]
    return make_block([Span(first * 1000, seconds * 1000)], samples)


def each_once(first, seconds, tag="t"):
    return {f"postgres;{tag}{n}": 1 for n in range(first, first + seconds)}


def write_stacks(store, second, stacks):
    samples = [Sample(second, POSTGRES, frames) for frames in stacks]
    write_segment(store, 1, [make_block([Span(second * 1000, 1000)], samples)])
    return {";".join(["postgres", *frames]): 1 for frames in stacks}


def clock(second):
    return time.strftime("%H:%M:%S", time.gmtime(second))


def test_a_script_s_functions_arrive_with_their_files_and_lines(push, server, start):
    frames = [script_frame("main", "/srv/app.py", 3, 2), script_frame("run", "/srv/job.py", 9, 7)]
    samples = [Sample(start, POSTGRES, frames)]
    write_segment(push.store, 1, [make_block([Span(start * 1000, 1000)], samples, version=5)])
    push.once()
    profile = server.uploads[0].profile

    assert profile.samples[0].frames == ("postgres", "main (app.py)", "run (job.py)")
    assert {(frame.name, frame.file, frame.line, frame.start_line) for frame in frames} < set(
        profile.places
    )


def test_samples_arrive_with_their_labels_and_times(push, server, start):
    samples = []
    for second in range(start + 5, start + 30):
        samples.append(Sample(second, POSTGRES, ["main", "sys_write_[k]"], 20, SECOND))
        samples.append(Sample(second, NGINX._replace(pid=second), ["caf\udcc3"], 10, SECOND // 2))
    write_segment(push.store, 1, [make_block([Span((start + 5) * 1000, 25000)], samples)])
    log = push.once("--service", "fleet", "--label", "env=a b&c=é%")

    assert "sent 750 samples in 2 uploads" in log
    for upload in server.uploads:
        assert upload.service == "fleet"
        assert upload.labels == {"host": socket.gethostname(), "env": "a b&c=é%"}
    messages = [upload.profile.message for upload in server.uploads]
    assert [(m.time_nanos / SECOND, m.duration_nanos / SECOND) for m in messages] == [
        (start + 5, 10),
        (start + 15, 15),
    ]
    assert server.uploads[0].profile.samples == [
        (("postgres", "main", "sys_write"), (200, 10 * SECOND), {"unit": "pg.service"}),
        (("nginx", "caf?"), (100, 5 * SECOND), {"unit": "docker.scope", "container": ID}),
    ]
    assert "sent 0 samples" in push.once()


def test_a_copied_segment_is_not_sent_again(push, start):
    for number in (1, 2):
        write_segment(push.store, number, [block(start, 20)])
    log = push.once()

    assert "sent 20 samples" in log and "is a copy" in log
    assert "warning" not in push.once()


@pytest.mark.parametrize("count, name_length", [(17000, 1), (5000, 900)])
def test_a_large_profile_is_split_within_the_limits(push, server, start, count, name_length):
    stacks = [["main", f"{'f' * name_length}{n}"] for n in range(count)]
    expected = write_stacks(push.store, start, stacks)
    push.once()

    assert server.counts() == expected
    assert set(server.statuses) == {200}
    assert max(upload.profile.size for upload in server.uploads) <= MIB
    times = {upload.profile.message.time_nanos for upload in server.uploads}
    assert len(times) == len(server.uploads) > 1


def test_a_deep_stack_keeps_both_ends(push, server, start):
    stacks = [[f"f{n}" for n in range(depth)] for depth in (999, 1000, 3000)]
    write_stacks(push.store, start, stacks)
    push.once()

    whole, *cut = [list(sample.frames) for sample in server.samples]
    assert whole == ["postgres", *stacks[0]]
    assert cut == [["postgres", *s[:499], "[frames left out]", *s[-499:]] for s in stacks[1:]]


@pytest.mark.parametrize(
    "limit, value",
    [("max_body", 40000), ("max_size", 100000), ("max_samples", 1500), ("burst", 150000)],
)
def test_a_smaller_limit_is_found_by_splitting(push, server, start, limit, value):
    expected = write_stacks(push.store, start, [[f"f{n}"] for n in range(5000)])
    setattr(server, limit, value)
    # The server gives its cause after all the labels.
    push.once(*(f"--label=k{n}={'v' * 190}" for n in range(15)))

    assert server.counts() == expected and server.statuses[0] in (413, 422)


@pytest.mark.parametrize(
    "trouble",
    [
        [408],
        [429, 429],
        [500, 503],
        [0],
        [NO_INGESTER, NO_SEGMENT_WRITER, RATE_LIMIT, SERIES_LIMIT],
    ],
)
def test_what_may_pass_later_is_tried_again(push, server, start, trouble):
    write_segment(push.store, 1, [block(start, 30)])
    server.script = list(trouble)
    push.once()

    assert server.statuses[len(trouble) :] == [200, 200]
    assert server.counts() == each_once(start, 30)


@pytest.mark.parametrize("trouble, cause", [(MALFORMED, "length mismatch"), (413, "413")])
def test_a_profile_that_cannot_pass_does_not_hold_up_the_rest(push, server, start, trouble, cause):
    write_segment(push.store, 1, [block(start, 30)])
    server.script = [trouble]
    log = push.once(status=1)

    assert "dropped 15 samples" in log and cause in log
    assert server.counts() == each_once(start + 15, 15)


def test_a_retry_counts_once_even_after_a_restart(push, server, start):
    samples = [Sample(start + 1, POSTGRES, ["f"], 7)]
    blocks = [make_block([Span(start * 1000 + 1250, 1000)], samples), block(start + 15, 15)]
    write_segment(push.store, 3, blocks)
    server.script = [LOST_ANSWER, 401]
    push.once(status=1)
    server.script = [None, LOST_ANSWER]
    push.once()

    assert len(server.uploads) == 4
    assert server.counts() == {"postgres;f": 7} | each_once(start + 15, 15)


@pytest.mark.parametrize(
    "status, advice", [(400, "--label"), (401, "--tenant"), (404, "--url"), (307, "redirects")]
)
def test_a_refusal_ends_it_and_loses_nothing(push, server, start, status, advice):
    write_segment(push.store, 1, [block(start, 30)])
    server.script = [None, status]

    assert advice in push.once(status=1)
    assert server.statuses == [200, status]
    push.once()
    assert server.counts() == each_once(start, 30)


def test_it_resumes_inside_a_window_that_has_been_compacted_since(push, server, start):
    samples = [Sample(start + n // 1000, POSTGRES, [f"f{n % 2500}"]) for n in range(4000)]
    halves = [
        make_block([Span((start + 2 * n) * 1000, 2000)], samples[2000 * n :][:2000]) for n in (0, 1)
    ]
    (push.store / "0000000001-open.zst").write_bytes(b"".join(halves))
    (push.store / "0000000002-open.zst").touch()
    server.script = [413, None, 401]
    push.once(status=1)
    assert 0 < len(server.samples) < 2500

    (push.store / "0000000001-open.zst").unlink()
    write_segment(push.store, 1, [make_block([Span(start * 1000, 4000)], samples)])
    push.once()
    assert server.counts() == collections.Counter(f"postgres;{s.frames[0]}" for s in samples)


def test_it_follows_a_segment_through_growth_closing_and_an_outage(push, server, start):
    path = push.store / "0000000001-open.zst"
    path.write_bytes(block(start, 20) + block(start + 20, 12)[:70])
    with push.following():
        wait_until(lambda: server.uploads)
        assert server.counts() == each_once(start, 15)
        assert "another cairn push" in push.once(status=1)

        server.script = [503, 0]
        write_segment(push.store, 1, [block(start, 37)])
        path.unlink()
        write_segment(push.store, 2, [block(start + 37, 10)])
        wait_until(lambda: len(server.samples) >= 47)

    assert server.counts() == each_once(start, 47)
    assert "503" in push.log and "takes profiles again" in push.log and "warning" not in push.log


def test_a_clock_that_was_set_back_loses_nothing(push, server, start):
    write_segment(push.store, 1, [block(start + 3000, 20, "ahead")])
    write_segment(push.store, 2, [block(start, 60)])
    assert "ahead of the clock" in push.once()
    write_segment(push.store, 3, [block(start + 20, 60, "again")])
    push.once()

    assert server.counts() == each_once(start, 60) | each_once(start + 20, 60, "again")


def test_what_is_too_old_is_reported_once(push, server, start):
    old = start - 7200
    write_segment(push.store, 1, [block(old, 30)])
    write_segment(push.store, 2, [block(old + 30, 30), block(start - 2700, 15)])
    log = push.once()

    assert log.count("too old") == 1 and clock(old) in log
    assert server.counts() == each_once(start - 2700, 15) and set(server.statuses) == {200}
    assert "too old" not in push.once()


def test_an_outage_that_outlasts_a_profile(push, server, start):
    write_segment(push.store, 1, [block(start, 15), block(start + 300, 15)])
    server.script = [503] * 3
    with push.following("--max-age", f"{time.time() - start + 0.5:.2f}"):
        wait_until(lambda: server.uploads)

    assert f"{clock(start)} to " in push.log and "too old" in push.log
    assert server.counts() == each_once(start + 300, 15)


def test_history_that_was_removed_replaced_or_damaged(push, server, start):
    first = write_segment(push.store, 1, [block(start, 15)])
    push.once()
    first.unlink()
    third = write_segment(push.store, 3, [block(start + 60, 15)])
    assert "no longer holds" in push.once()
    third.unlink()
    path = write_segment(push.store, 1, [block(start + 90, 15), block(start + 105, 15)])
    path.write_bytes(b"x" + path.read_bytes()[1:])
    log = push.once()

    assert "replaced" in log and log.count("corrupt") == 1
    expected = each_once(start, 15) | each_once(start + 60, 15) | each_once(start + 105, 15)
    assert server.counts() == expected


@pytest.mark.parametrize(
    "option, secret, header",
    [
        ("--bearer-file", "s3cret-t0ken", "Bearer s3cret-t0ken"),
        (
            "--basic-auth-file",
            "me:s3%41:@ t",
            "Basic " + base64.b64encode(b"me:s3%41:@ t").decode(),
        ),
    ],
)
def test_credentials_and_tenant(push, server, start, tmp_path, option, secret, header):
    write_segment(push.store, 1, [block(start, 15)])
    (tmp_path / "secret").write_text(secret + "\r\n")
    arguments = [option, tmp_path / "secret", "--tenant", "team-a"]
    server.required_headers = {"Authorization": "another"}
    log = push.once(*arguments, status=1)
    server.required_headers = {"Authorization": header, "X-Scope-OrgID": "team-a"}
    log += push.once(*arguments)

    assert server.statuses == [401, 200] and "in the clear" in log
    assert "s3" not in log.replace(str(tmp_path), "") and header.split()[1] not in log


@pytest.mark.parametrize("text", ["", "s3cret\r\nX-Injected: 1", "s3cret" * 2000])
def test_a_bad_token_file(push, server, tmp_path, text):
    (tmp_path / "token").write_text(text)
    log = push.once("--bearer-file", tmp_path / "token", status=1)

    assert "one line" in log and "s3cret" not in log


def test_tls_with_a_client_certificate_through_a_proxy(tmp_path, start):
    key, certificate, secret = tmp_path / "key", tmp_path / "certificate", tmp_path / "secret"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext".split()
    run(*request, "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    secret.write_text("me:p%41ss\n")
    authorization = "Basic " + base64.b64encode(b"me:p%41ss").decode()

    with serving(Pyroscope(tls)) as server, serving(Proxy(server, authorization)) as proxy:
        push = Pusher(tmp_path, server)
        write_segment(push.store, 1, [block(start, 15)])
        assert "--ca-file" in push.once(status=1)
        arguments = ["--ca-file", certificate, "--cert-file", certificate, "--key-file", key]
        arguments += ["--proxy", proxy.url]
        assert "--proxy-auth-file" in push.once(*arguments, status=1)
        push.once(*arguments, "--proxy-auth-file", secret)

    assert server.counts() == each_once(start, 15) and proxy.tunnels == 1


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        (["--url", "http://me:s3cret@{address}"], "--basic-auth-file"),
        (["--url", "http://{address}/?token=s3cret"], "no query"),
        (["--url", "ftp://{address}"], "http or https"),
        (["--url", "{address}"], "http or https"),
        (["--proxy", "http://me:s3cret@{address}"], "--proxy-auth-file"),
        (["--tenant", "a\r\nX: y"], "--tenant takes"),
        (["--service", "a{{b"], "--service takes"),
        (["--host", "a,b=c"], "--host"),
        (["--label", "a=b,c=d"], "--label takes"),
        (["--label", "unit=x"], "set already"),
        (["--max-age", "soon"], "--max-age takes"),
    ],
)
def test_wrong_usage(push, server, arguments, phrase):
    address = server.url.removeprefix("http://")
    log = push.once(*(word.format(address=address) for word in arguments), status=2)

    assert phrase in log and log.count("\n") == 1 and "s3cret" not in log
    assert not push.state.exists()


def test_another_file_is_not_taken_for_a_position(push):
    push.state.write_text("precious\n")

    assert "holds no position" in push.once(status=1)
    assert push.state.read_text() == "precious\n"


def test_the_default_position_is_kept_for_each_tenant(push, server, start, tmp_path):
    write_segment(push.store, 1, [block(start, 15)])
    for tenant in "aab":
        arguments = ["--url", f"{server.url}/ingest/", "--store", push.store, "--tenant", tenant]
        run(CAIRN, "push", "--once", *arguments, env={"HOME": str(tmp_path)})

    assert [upload.headers["X-Scope-OrgID"] for upload in server.uploads] == ["a", "b"]


def test_only_the_uploader_links_libcurl(tmp_path):
    assert "libcurl" not in run("ldd", CAIRN).stdout
    assert "libcurl" in run("ldd", f"{CAIRN}-push").stdout
    result = run(shutil.copy(CAIRN, tmp_path), "push", check=False)
    assert result.returncode == 1 and "install it beside cairn" in result.stderr


def test_a_real_daemons_samples_arrive_once(daemon, push, server):
    with daemon.running(), push.following():
        busy = ["sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done"]
        daemon.work(*busy, below="busy.service")
    push.once()

    stored = sum(sample.count for sample in read_samples(daemon.store))
    assert sum(server.counts().values()) == stored > 20
    assert "busy.service" in {sample.labels.get("unit") for sample in server.samples}
