"""The JDK that the tests profile, and how to build programs for it."""

import functools
import os
import pathlib
import re

from harness import FIXTURES, build, run

# `make test-jdks` sets it to each version in turn.
JDK = os.environ.get("CAIRN_TEST_JDK") or "/usr/lib/jvm/default-java"
SOURCES = FIXTURES / "java"


class Jdk:
    def __init__(self, home):
        home = pathlib.Path(home).resolve()
        # From version 11, conda-forge has the JDK's home there within its prefix.
        self.home = home / "lib/jvm" if (home / "lib/jvm/bin").is_dir() else home
        self.java = self.tool("java")
        banner = run(self.java, "-version").stderr
        self.version = int(re.search(r'version "(?:1\.)?(\d+)', banner)[1])
        self.name = f"{self.version}{' (Debian)' if 'Debian' in banner else ''}"

    def tool(self, name):
        return self.home / "bin" / name

    def compile(self, classes, *arguments):
        classes.mkdir(parents=True, exist_ok=True)
        # javac runs for a second or two, which is too brief for C2 to pay.
        quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]
        # An emulated guest has only a runtime, and its host compiles for that.
        javac = [self.tool("javac")] if self.tool("javac").exists() else ["javac", "--release=11"]
        run(*javac, *quick, "-proc:none", "-d", classes, *arguments)

    def build(self, directory, *sources):
        """Builds the sources with the bridge to C. Returns the options that java needs for them."""
        self.compile(directory / "classes", SOURCES / "Bridge.java", *sources)
        bridge = build(directory / "bridge.so", "java/bridge.c", "-shared", "-fPIC", "-pthread")
        options = ["-cp", directory / "classes", f"-Dbridge={bridge}", "-Xmx256m"]
        options.append(f"-XX:ErrorFile={directory}/crash-%p.log")
        return options + ["--enable-native-access=ALL-UNNAMED"] * (self.version >= 22)


@functools.cache
def jdk(home=JDK):
    return Jdk(home)


def compile_commands(*commands):
    """Options such as dontinline,CLASS::METHOD. The JVM would otherwise echo each."""
    return [f"-XX:CompileCommand={each}" for each in ("quiet", *commands)]
