"""Reads and writes stores by docs/history-format.md alone, with none of cairn's code."""

import collections
import io
import struct

import xxhash
import zstandard

SIGNATURE = bytes.fromhex("5c2a4d1838000000") + b"cairn\0"
HEADER = struct.Struct("<14sHqqQIIQ")
HEADER_BYTES = 64
SECOND = 10**9
EXACT, FRAME_POINTER, INCOMPLETE = range(3)
RUNNING, BLOCKED, QUEUED, PARKED = range(4)
NATIVE, INLINED, KERNEL, JIT, MARK, LANGUAGE, ESTIMATE = range(7)

Task = collections.namedtuple(
    "Task",
    "pid process thread command cgroup unit container pod container_name pod_name",
    defaults=["", "", "/", "", "", "", "", ""],
)
Frame = collections.namedtuple(
    "Frame", "name kind file line binary build_id start_line remedy", defaults=[0, ""]
)
Sample = collections.namedtuple(
    "Sample",
    "second task frames count weight verdict state longest",
    defaults=[1, SECOND // 19, EXACT, RUNNING, 0],
)
Span = collections.namedtuple("Span", "start_ms length_ms lost", defaults=[0])
Block = collections.namedtuple("Block", "offset size spans samples")

ESTIMATED_MARK = Frame("[estimated]", MARK, "", 0, "", "")


def leb(*numbers):
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def script_frame(function, path, line=0, start_line=1):
    name = f"{function} ({path.split('/')[-1]})"
    return Frame(name, LANGUAGE, path, line, "/usr/bin/python3.11", "", start_line)


def java_frame(method, line=0, kind=LANGUAGE):
    file = method.split(".")[-2] + ".java"
    return Frame(method, kind, file, line, "/opt/jdk/lib/server/libjvm.so", "")


def wait(second, task, frames, seconds, count=1, longest=None):
    """`count` waits that end in this second, and take `seconds` in all."""
    mark, weight = Frame("[blocked]", MARK, "", 0, "", ""), round(seconds * SECOND)
    longest = round(longest * SECOND) if longest else weight // count
    return Sample(second, task, [*frames, mark], count, weight, EXACT, BLOCKED, longest)


def make_block(spans, samples, version=1):
    """A sample's frames are names or Frames, from the root. The version decides the tables."""
    strings, frames, stacks, tasks, rows, second = {}, {}, {}, {}, [], 0

    def number(table, key):
        return table.setdefault(key, len(table) + 1) if key else 0

    for sample in samples:
        stack = 0
        for frame in sample.frames:
            if isinstance(frame, str):
                frame = Frame(frame.removesuffix("_[k]"), 2 * frame.endswith("_[k]"), "", 0, "", "")
            name, binary, build_id = (number(strings, x) for x in (frame.name, *frame[4:6]))
            details = (frame.start_line, number(strings, frame.remedy))
            file = number(strings, frame.file)
            row = (name + 1, frame.kind, file, frame.line, binary, build_id, *details)
            stack = number(stacks, (stack + 1, number(frames, row) + 1))
        task = number(tasks, (sample.task.pid, *(number(strings, x) for x in sample.task[1:])))
        ticks, second = (sample.second - second) % 2**32, sample.second
        rows.append((ticks, task + 1, stack, sample.verdict, sample.count, sample.weight + 1))

    payload = leb(0, 1000, len(spans), *(field for span in spans for field in span), len(strings))
    payload += b"".join(text.encode(errors="surrogateescape") + b"\0" for text in strings)
    tables = [[frame[:6] for frame in frames], stacks, [task[:8] for task in tasks], rows]
    if version >= 2:
        tables += [[(sample.state, sample.longest) for sample in samples]]
    if version >= 3:
        tables += [[task[8:] for task in tasks]]
    if version >= 4:
        tables += [[frame[6:] for frame in frames]]
    for table in tables:
        payload += leb(len(table), *(field for column in zip(*table) for field in column))

    packed = zstandard.compress(payload)
    start = min(span.start_ms for span in spans)
    end = max(span.start_ms + span.length_ms for span in spans)
    count, checksum = sum(sample.count for sample in samples), xxhash.xxh3_64_intdigest(packed)
    header = HEADER.pack(SIGNATURE, version, start, end, count, len(packed), len(payload), checksum)
    return header + struct.pack("<Q", xxhash.xxh3_64_intdigest(header)) + packed


def write_segment(store, number, blocks):
    times = [HEADER.unpack_from(block)[2:4] for block in blocks]
    first, last = min(start for start, _ in times), max(end for _, end in times)
    path = store / f"{number:010}-{first // 1000}-{-(-last // 1000)}.zst"
    path.write_bytes(b"".join(blocks))
    return path


def read_payload(stream, version):
    def number():
        value = shift = 0
        while (byte := stream.read(1)[0]) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def column(count, is_new):
        values, highest = [number() for _ in range(count)], 0
        for index, code in enumerate(values if is_new else []):
            values[index] = code - 1 if code else highest + 1
            highest = max(highest, values[index])
        return values

    def table(width, new=None):
        count = number()
        return list(zip(*(column(count, index == new) for index in range(width))))

    origin, tick = number(), number()
    spans = [Span(number(), number(), number()) for _ in range(number())]
    texts = [""] + [b"".join(iter(lambda: stream.read(1), b"\0")).decode() for _ in range(number())]
    frames = [
        Frame(texts[name], kind, texts[file], line, texts[binary], texts[build_id])
        for name, kind, file, line, binary, build_id in table(6, new=0)
    ]
    links = table(2, new=1)
    tasks, rows = table(8), table(6, new=1)
    if version >= 2:
        assert len(table(2)) == len(rows)
    if version >= 3:
        tasks = [task + names for task, names in zip(tasks, table(2), strict=True)]
    if version >= 4:
        frames = [
            frame._replace(start_line=line, remedy=texts[remedy])
            for frame, (line, remedy) in zip(frames, table(2), strict=True)
        ]
    stacks = [()]
    for caller, frame in links:
        stacks.append((*stacks[caller - 1], frames[frame - 1]))
    tasks = [None] + [Task(pid, *(texts[n] for n in labels)) for pid, *labels in tasks]

    samples, ticks, period = [], 0, 0
    for delta, task, stack, verdict, count, code in rows:
        ticks = (ticks + delta) % 2**32
        weight = code - 1 if code else count * period
        period = weight // count
        second = (origin + ticks * tick) // 1000
        samples.append(Sample(second, tasks[task], stacks[stack], count, weight, verdict))
    assert not stream.read()
    return spans, samples


def read_segment(path):
    """Stops at a block that is still being written."""
    data, offset = path.read_bytes(), 0
    while offset + HEADER_BYTES <= len(data):
        signature, version, _, _, count, size, plain, checksum = HEADER.unpack_from(data, offset)
        packed = data[offset + HEADER_BYTES :][:size]
        if len(packed) < size:
            return
        assert (signature, checksum) == (SIGNATURE, xxhash.xxh3_64_intdigest(packed))
        spans, samples = read_payload(io.BytesIO(zstandard.decompress(packed, plain)), version)
        # A block has no later version than it needs, so that earlier releases can read it.
        frames = {frame for sample in samples for frame in sample.frames}
        assert (version == 6) == any(frame.kind == ESTIMATE for frame in frames)
        assert version == 6 or (version == 5) == any(frame.kind == LANGUAGE for frame in frames)
        assert version >= 5 or (version == 4) == any(f.start_line or f.remedy for f in frames)
        assert version >= 4 or (version == 3) == any(any(sample.task[8:]) for sample in samples)
        assert count == sum(sample.count for sample in samples)
        yield Block(offset, HEADER_BYTES + size, spans, samples)
        offset += HEADER_BYTES + size


def read_samples(store):
    paths = sorted(store.glob("*.zst"))
    return [sample for path in paths for block in read_segment(path) for sample in block.samples]
