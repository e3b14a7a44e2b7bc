"""--source: a function's text, with each line's share."""

import json
import os

import pytest

from driving import in_mount_namespace
from harness import CAIRN, FIXTURES, run, running, wait_until
from history_format import SECOND, Sample, Task, java_frame
from stores import NOON, as_json, code, write_store

APP = Task(10, "app")
TEXT = """\
#include "app.h"

int parse(int depth)
{
\tif (depth)
\t\treturn parse(depth - 1);

\treturn lex();
}

int lex(void);
"""


def old_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(0o644)
    os.utime(path, (NOON - 1, NOON - 1))
    return path


def store_for(store, file):
    def parse(line):
        return code("parse", file=str(file), line=line, start_line=3)

    stacks = [([parse(5)], 10), ([parse(6), parse(6), parse(5)], 30), ([parse(8), code("lex")], 60)]
    samples = [Sample(NOON, APP, frames, n, n * SECOND // 100) for frames, n in stacks]
    return ["query", *write_store(store, samples)]


def listing(command, name="parse", **options):
    (found,) = as_json(*command, "--source", name, **options)["sources"]
    return found


@pytest.mark.parametrize("saved_as", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")])
def test_each_line_has_its_share_and_a_recursion_counts_once(tmp_path, saved_as):
    file = old_file(tmp_path / "app.c", saved_as)
    command = store_for(tmp_path, file)
    run(CAIRN, *command, "-o", tmp_path / "saved.pb.gz")

    for words in command, ["report", tmp_path / "saved.pb.gz"]:
        assert run(CAIRN, *words, "--source", "^parse$").stdout == (
            "   Samples    Self   Total  Source of parse\n"
            f"       100   40.0%  100.0%  {file}\n"
            "                                3  int parse(int depth)\n"
            "                                4  {\n"
            "        40   40.0%   40.0%      5          if (depth)\n"
            "        30    0.0%   30.0%      6                  return parse(depth - 1);\n"
            "                                7\n"
            "        60    0.0%   60.0%      8          return lex();\n"
            "                                9  }\n"
        )


def test_text_that_may_not_be_what_ran_has_a_warning(tmp_path):
    file = tmp_path / "app.c"
    command = store_for(tmp_path, file)

    for text in "/* A new line. */\n" + TEXT, TEXT[: TEXT.index("\treturn lex")]:
        old_file(file, text)
        assert "of another version" in listing(command)["caveat"]
    assert old_file(file, TEXT) and listing(command)["caveat"] is None
    os.utime(file, (NOON + 1, NOON + 1))
    assert "written after the recording began" in listing(command)["caveat"]


def test_source_from_another_machine_is_found_under_the_current_folder(tmp_path):
    command = store_for(tmp_path, "/build/release-7/src/app.c")
    missing = listing(command, cwd=tmp_path)
    assert "not here" in missing["caveat"]
    assert [(row["line"], row["total"], row["text"]) for row in missing["lines"]] == [
        (5, 40, None),
        (6, 30, None),
        (8, 60, None),
    ]

    old_file(tmp_path / "app.c", TEXT)
    assert "only its base name matches" in listing(command, cwd=tmp_path)["caveat"]
    old_file(tmp_path / "src/app.c", TEXT)
    found = listing(command, cwd=tmp_path)
    assert (
        found["caveat"] == "read from src/app.c"
        and found["lines"][0]["text"] == "int parse(int depth)"
    )


def test_a_java_class_is_found_by_its_package(tmp_path):
    samples = [Sample(NOON, APP, [java_frame("com.shop.Cart.total", 2)])]
    old_file(tmp_path / "src/main/java/com/shop/Cart.java", "int total() {\n  return sum;\n}\n")
    found = listing(["query", *write_store(tmp_path, samples, version=5)], "total", cwd=tmp_path)
    assert found["lines"][1] == dict(line=2, text="  return sum;", self=1, total=1)


def test_a_profile_cannot_have_a_secret_or_control_codes_shown(tmp_path):
    secret = old_file(tmp_path / "token", TEXT)
    (tmp_path / "app.c").symlink_to(secret)
    run(CAIRN, *store_for(tmp_path, tmp_path / "app.c"), "-o", tmp_path / "saved.pb.gz")
    command = ["report", tmp_path / "saved.pb.gz"]

    refused = listing(command)
    assert "not that of source" in refused["caveat"] and not any(
        row["text"] for row in refused["lines"]
    )
    (tmp_path / "app.c").unlink()
    old_file(
        tmp_path / "app.c", TEXT.encode().replace(b"if (depth)", b"\x1b[2J\0\xff" + b"x" * 999)
    )
    text = listing(command)["lines"][2]["text"]
    assert text.startswith("        ?[2J??xxx") and text.endswith("x...") and len(text) < 250


def test_no_match_and_no_lines_are_told_apart(tmp_path):
    command = store_for(tmp_path, tmp_path / "app.c")
    assert "no function matches" in run(CAIRN, *command, "--source", "nowhere").stderr
    assert "have no lines" in run(CAIRN, *command, "--source", "^lex$").stderr


def test_record_shows_the_lines_of_real_calls(bpf, shares):
    options = ["-F", 999, "-o", "-", "--format", "json", "--source", "^main$"]
    (found,) = json.loads(run(CAIRN, "record", *options, "--", shares, 3).stdout)["sources"]
    text = (FIXTURES / "shares.c").read_text().splitlines()
    calls = {row["text"].strip(): row["total"] for row in found["lines"]}

    assert found["caveat"] is None and found["lines"][-1]["text"] == "}"
    assert all(row["text"] == text[row["line"] - 1].expandtabs() for row in found["lines"])
    assert calls["sixty();"] > calls["thirty();"] > calls["ten();"] > 0 == calls["return 0;"]


def test_record_reads_a_containers_own_source(bpf, tmp_path):
    script = old_file(tmp_path / "app.py", "def spin():\n    pass  # The host's.\n")
    inner = "def spin():\n    open('ready', 'w')\n    while True: pass\nspin()\n"
    old_file(tmp_path / "inner.py", inner)
    prefix = in_mount_namespace(f'mount --bind inner.py {script}; exec "$@"')

    with running(*prefix, "/usr/bin/python3", script, cwd=tmp_path) as target:
        wait_until((tmp_path / "ready").exists)
        found = listing(["record", "-F", 999, "-d", 0.2, "-p", target.pid], "^spin")
    assert [row["text"] for row in found["lines"]] == inner.splitlines()[:3]
    assert found["lines"][2]["self"] == found["self"] > 0
