"""A stand-in for Pyroscope's /ingest on loopback. It answers as Pyroscope 2.0.6 did."""

import collections
import contextlib
import http.server
import json
import re
import select
import socket
import threading
import time
import urllib.parse

from pprof_format import Pprof

MIB = 1 << 20
Upload = collections.namedtuple("Upload", "service labels profile headers")


def push_failure(cause):
    message = f"pushing IngestInput-pprof failed push series with index 0 and id  failed: {cause}"
    return 422, message


NO_INGESTER = push_failure("unknown: empty ring")
NO_SEGMENT_WRITER = push_failure(
    "unknown: rpc error: code = Unavailable desc = service is unavailable"
)
RATE_LIMIT = push_failure("resource_exhausted: push rate limit (4.0 MiB) exceeded while adding it")
SERIES_LIMIT = push_failure("resource_exhausted: Maximum active series limit exceeded")
MALFORMED = push_failure("invalid_argument: sample value length mismatch")
LOST_ANSWER = "the profile is stored, and then the connection breaks"


class Refusal(Exception):
    pass


def require(condition, status, text):
    if not condition:
        raise Refusal(status, text)


def parse_name(name):
    match = re.fullmatch(r"([\w./-]+)(?:\{([^}]*)\})?", name, re.ASCII)
    require(match, 400, "name: invalid service name")
    pairs = [pair.split("=", 1) for pair in match[2].split(",")] if match[2] else []
    require(all(re.fullmatch(r"[\w.]+", key, re.ASCII) for key, _ in pairs), 400, "bad key")
    return match[1], dict(pairs)


def validate(profile, labels, max_samples):
    def valid(condition, cause):
        text = f"invalid_argument: profile with labels '{labels}' {cause}"
        require(condition, *push_failure(text))

    age = time.time() - profile.message.time_nanos / 1e9
    valid(-600 < age < 3600, "is outside of ingestion window")
    valid(len(profile.samples) <= max_samples, "exceeds the samples count limit")
    for sample in profile.samples:
        valid(len(labels) + len(sample.labels) + 8 <= 30, "has too many label names")
        for key, value in {**labels, **sample.labels}.items():
            valid(len(key) <= 1024 and len(str(value)) <= 2048, "has label value too long")


def check_nothing_is_altered(profile):
    """The real one would say 200, and then cut or drop these. A test is to fail instead."""
    require(profile.types == ["samples/count", "cpu/nanoseconds"], 400, "not process_cpu")
    require(max(len(text.encode()) for text in profile.strings) <= 65535, 400, "string cut")
    for sample in profile.samples:
        require(len(sample.frames) <= 1000, 400, "stack cut")
        require(min(sample.values) > 0, 400, "sample dropped")
        require(all(isinstance(v, str) for v in sample.labels.values()), 400, "label dropped")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def answer(self, status, text=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        if status // 100 == 3:
            self.send_header("Location", f"{self.server.url}/moved")
        self.end_headers()
        self.wfile.write(text.encode())


class IngestHandler(Handler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            self.server.ingest(self.path, self.headers, body)
            status, text = 200, ""
        except Refusal as refusal:
            status = refusal.args[0]
            text = json.dumps({"code": "unknown", "message": refusal.args[1]}) + "\n"
        self.server.statuses.append(status)
        if status:
            self.answer(status, text)
        else:
            self.close_connection = True


class Pyroscope(http.server.ThreadingHTTPServer):
    """
    `script` holds what to do first: None for the usual, a status, one of the failures above, or 0
    to hang up. Of the profiles with one series and one millisecond, only the first is kept.
    """

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), IngestHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script, self.statuses, self.uploads, self.stored = [], [], [], {}
        self.required_headers = {}
        self.max_body, self.max_size, self.max_samples = 256 * MIB, 4 * MIB, 16000
        self.burst = 2 * MIB
        self.tokens, self.refilled = self.burst, time.monotonic()

    def take_tokens(self, size):
        now = time.monotonic()
        self.tokens = min(self.burst, self.tokens + (now - self.refilled) * 4 * MIB)
        self.refilled = now
        require(size <= self.tokens, *RATE_LIMIT)
        self.tokens -= size

    def ingest(self, target, headers, body):
        scripted = self.script.pop(0) if self.script else None
        if scripted not in (None, LOST_ANSWER):
            raise Refusal(*scripted if isinstance(scripted, tuple) else (scripted, "trouble"))
        for name, value in self.required_headers.items():
            # As a careless proxy might, it repeats what it was given.
            require(headers[name] == value, 401, f"refused {headers[name]}")
        require(len(body) <= self.max_body, 413, "body too large")

        url = urllib.parse.urlsplit(target)
        query = dict(urllib.parse.parse_qsl(url.query))
        require(url.path == "/ingest", 404, "not found")
        require(query.get("format") == "pprof", 422, "parsed as folded text")
        service, labels = parse_name(query.get("name", ""))
        profile = Pprof(body)
        too_large = "invalid_argument: decompressed size exceeds maximum allowed size"
        require(profile.size <= self.max_size, 422, f"parsing IngestInput-pprof failed {too_large}")
        self.take_tokens(profile.size)
        validate(profile, labels, self.max_samples)
        check_nothing_is_altered(profile)
        require(int(query["from"]) == profile.message.time_nanos // 10**9, 400, "times differ")
        self.store((headers["X-Scope-OrgID"], query["name"]), profile)
        self.uploads.append(Upload(service, labels, profile, headers))
        require(scripted != LOST_ANSWER, 0, "")

    def store(self, source, profile):
        arrived = collections.defaultdict(list)
        for sample in profile.samples:
            series = (*source, *sorted(sample.labels.items()))
            arrived[series, profile.message.time_nanos // 10**6].append(sample)
        require(len({series for series, _ in [*self.stored, *arrived]}) <= 5000, *SERIES_LIMIT)
        for key, samples in arrived.items():
            self.stored.setdefault(key, samples)

    @property
    def samples(self):
        return [sample for samples in list(self.stored.values()) for sample in samples]

    def counts(self):
        counts = collections.Counter()
        for sample in self.samples:
            counts[";".join(sample.frames)] += sample.values[0]
        return counts


class TunnelHandler(Handler):
    def do_CONNECT(self):
        host, port = self.server.only_target.server_address
        if self.headers["Proxy-Authorization"] != self.server.authorization:
            return self.answer(407)
        if self.path != f"{host}:{port}":
            return self.answer(403)
        self.server.tunnels += 1
        self.close_connection = True
        with socket.create_connection((host, port)) as far, contextlib.suppress(OSError):
            self.answer(200)
            peers = {self.connection: far, far: self.connection}
            while data := (ready := select.select(list(peers), [], [])[0][0]).recv(MIB):
                peers[ready].sendall(data)


class Proxy(http.server.ThreadingHTTPServer):
    def __init__(self, only_target, authorization):
        super().__init__(("127.0.0.1", 0), TunnelHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.only_target, self.authorization, self.tunnels = only_target, authorization, 0


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()
