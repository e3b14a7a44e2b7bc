"""Rust, and JIT frames between native ones in Node and Java."""

import pathlib
import re
import shutil

import pytest

from chains import MAIN, SOURCES, THREAD, sample, text_of
from harness import LIBC_START, build, run, total


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust(bpf, tmp_path, mangling):
    run("/usr/bin/rustc", "-O", *mangling, "-o", tmp_path / "chains", SOURCES / "chains.rs")
    profile = sample(tmp_path, "--", tmp_path / "chains")
    calls = (
        r"chains::measure;chains::apply[^;]*;<chains::Square as chains::Shape>::area;chains::spin;"
    )

    patterns = [
        f"{text_of(MAIN)}std::rt::lang_start_internal;([^;]*;){{2}}chains::main;{calls}",
        f"{text_of(THREAD)}[^;]*thread_start;([^;]*;){{2}}{calls}",
    ]
    assert_matches(profile.through("chains::spin"), *patterns)


def assert_matches(stacks, *patterns, share=1):
    """Each pattern starts many stacks, and together they start this share of them."""
    counts = [
        total(s for s in stacks if re.match(pattern, text_of(s.calls))) for pattern in patterns
    ]
    assert min(counts) >= 50 and sum(counts) >= share * total(stacks), "\n".join(map(str, stacks))


def sample_runtime(directory, *command, options=()):
    """Removes the perf map afterwards: runtimes put it in /tmp whatever TMPDIR says."""
    try:
        return sample(
            directory,
            *options,
            "--",
            "sh",
            "-c",
            'echo $$ > pid; exec "$@"',
            "sh",
            *command,
            rate=997,
        )
    finally:
        pid = int((directory / "pid").read_text())
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


ANY = "([^;]*;)*"


def javascript(name):
    return rf"[A-Za-z]+:[o~^*+']*{name} [^;]*chains\.js:[0-9:]+_\[j\];"


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(bpf, tmp_path, flag):
    flags = [flag, "--interpreted-frames-native-stack", "--max-inlined-bytecode-size=0"]
    command = ["node", *flags, SOURCES / "chains.js"]
    profile = sample_runtime(tmp_path, *command, options=["--no-runtimes"])

    native_call = f"{ANY}v8::internal::Execution::Call;{ANY}"
    pattern = (
        f"{text_of(LIBC_START)}{ANY}node::Start;{native_call}"
        f"{javascript('outermost')}{javascript('parses')}"
        f"{ANY}v8::internal::JsonParseInternalizer::Internalize;{native_call}"
        f"{javascript('innermost')}"
    )
    assert_matches(
        [s for s in profile.stacks if re.search(javascript("innermost"), text_of(s.calls))], pattern
    )
    assert profile.stats["incomplete"] <= 0.03 * profile.stats["samples"]
    # Node 18 lists none of V8's own routines that it copied next to the generated code.
    assert total(profile.through("[jit]_[j]")) <= 0.05 * profile.stats["samples"]


def test_node_without_a_perf_map_is_whole_and_the_summary_names_the_flag(bpf, tmp_path):
    profile = sample_runtime(tmp_path, "node", SOURCES / "chains.js", options=["--no-runtimes"])

    stacks = profile.through("v8::internal::JsonParseInternalizer::Internalize")
    pattern = rf"{text_of(LIBC_START)}{ANY}node::Start;{ANY}[^;]*::Internalize;{ANY}\[jit\]_\[j\];"
    assert_matches(stacks, pattern, share=0.8)
    assert re.search("unnamed JIT frames in .*node.*--perf-basic-prof", profile.log), profile.log


@pytest.fixture(scope="module")
def java(bpf, tmp_path_factory):
    """The arguments that run Chains.java."""
    directory = tmp_path_factory.mktemp("java")
    headers = pathlib.Path(shutil.which("javac")).resolve().parents[1] / "include"
    flags = ["-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux"]
    library = build(directory / "libthrough.so", SOURCES / "through_c.cpp", *flags, compiler="g++")
    run("javac", "-d", directory, SOURCES / "Chains.java")
    compiled = ["-Xcomp", "-XX:CompileCommand=compileonly,Chains::*", "-XX:-Inline"]
    return [*compiled, "-cp", directory, "Chains", library]


def test_java_by_its_frame_pointers_and_perf_map(java, tmp_path):
    flags = [
        "-XX:+PreserveFramePointer",
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit",
    ]
    profile = sample_runtime(tmp_path, "java", *flags, *java, options=["--no-runtimes"])

    def methods(*names):
        return "".join(re.escape(f"void Chains.{name}_[j];") for name in names)

    into_java = r"jni_invoke_static;JavaCalls::call_helper;StubRoutines[^;]*_\[j\];"
    launcher = "ThreadJavaMain;JavaMain;(invokeStaticMainWithArgs;)?"  # The last is in newer JDKs.
    pattern = (
        f"{text_of(THREAD)}{launcher}jni_CallStaticVoidMethod;{into_java}"
        + methods("main(java.lang.String[])", "outermost()", "throughC()")
        + "Java_Chains_throughC;calls_java;JNIEnv_::CallStaticVoidMethod;jni_CallStaticVoidMethodV;"
        + into_java
        + methods("calledBack()", "innermost()")
    )
    # A frame pointer skips the caller in a method's prologue and epilogue.
    assert_matches(profile.through("void Chains.innermost()_[j]"), pattern, share=0.97)
    assert total(profile.through("[jit]_[j]")) <= 0.02 * profile.stats["samples"]
    assert profile.stats["incomplete"] <= 0.03 * profile.stats["samples"]


def test_java_without_its_flags_is_told_of_them(java, tmp_path):
    profile = sample_runtime(tmp_path, "java", *java, options=["--no-runtimes"])

    assert total(profile.through("[jit]_[j]")) >= 50
    assert "-XX:+DumpPerfMapAtExit" in profile.log and "-XX:+PreserveFramePointer" in profile.log
