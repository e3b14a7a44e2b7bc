"""Writes a Python program in which each function has one legal caller, and one line in it.

The functions are tiny, so that many samples strike while a frame is being pushed or popped. For
each line on its standard input, the program works for BATCH_SECONDS and prints the ID of the worker
that it forked, and then "ready".
"""

import collections
import itertools
import random

from call_tree import Call, Function

FILE = "app.py"
PHASE_SECONDS = 0.04
BATCH_SECONDS = 5 * PHASE_SECONDS
RECURSION_DEPTH = 100
MAIN_THREAD = ("__libc_start_main", "Py_RunMain")

PRELUDE = """\
import _thread, sys
# Some versions of ctypes bring in threading, for a lock. It would run Python code after each fork.
sys.modules["threading"] = _thread
import ctypes
del sys.modules["threading"]
from _thread import allocate_lock, start_new_thread
from marshal import dumps, loads
from os import _exit, fork, getppid, read, waitpid, write
from time import thread_time
from types import CodeType, FunctionType, coroutine

ctypes.PyDLL(sys.argv[1]).add_bridge(ctypes.py_object(globals()))
GLOBALS, ONCE, TWICE = globals(), (0,), (0, 1)
first_done, second_done = allocate_lock(), allocate_lock()
first_done.acquire(), second_done.acquire()

def innermost(code):
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return innermost(inner[0]) if inner else code
"""

# One line of source, and the call that it makes, if any.
Line = collections.namedtuple("Line", "text call", defaults=[None])

# Ways to call a function. {f} is its name.
FUNCTION_CALLS = {
    "plain": ("{f}()", ()),
    "keywords": ("{f}(argument=1)", ()),
    "unpacking": ("{f}(*ONCE)", ()),
    "loop": ("for _ in TWICE: {f}()", ()),
    "sorted": ("sorted(ONCE, key={f})", ("builtin_sorted",)),
    "map": ("list(map({f}, ONCE))", ()),
    "C with the GIL": ("bridge_holding({f})", ("bridge_holding",)),
    "C without the GIL": ("bridge_releasing({f})", ("bridge_releasing", "bridge_acquiring")),
}
# Ways to call a method: its name, its decorators, and a use of the class {C} or its instance {o}.
METHOD_CALLS = {
    "method": ("method", [], "{o}.method()"),
    "class method": ("shared", ["@classmethod"], "{C}.shared()"),
    "property": ("value", ["@property"], "{o}.value"),
    "__init__": ("__init__", [], "{C}()"),
    "__call__": ("__call__", [], "{o}()"),
    "__add__": ("__add__", [], "{o} + 1"),
    "__getitem__": ("__getitem__", [], "{o}[0]"),
    "__getattr__": ("__getattr__", [], "{o}.absent"),
}
LEAVES = [
    [Line("pass")],
    [Line("total = 0"), Line("for number in range(12):"), Line("    total += number * number")],
    [Line("getppid()")],
    [Line("bridge_work(200)", Call("C leaf", ("bridge_work", "bridge_spin"), None))],
]
# Short-lived functions that take each other's addresses: file, class, name and blank lines before
# the body. Each differs from the one before in a single respect, and not in its size.
DROPPED = [
    ("one.py", "Aaa", "brief", 0),
    ("two.py", "Aaa", "brief", 0),
    ("two.py", "Bbb", "brief", 0),
    ("two.py", "Bbb", "brief", 3),
    ("two.py", "Bbb", "short", 3),
]


def indented(lines):
    return [Line("    " + line.text, line.call) for line in lines]


def spaced(lines):
    """For calls of functions that look alike, so that a line that is off by one still shows."""
    return [each for line in lines for each in (line, Line("pass"))]


class Program:
    """`roots` are the calls with which its threads begin.

    A method that takes `body` defines a function with those lines, and returns lines that call it.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.source = PRELUDE.split("\n")
        self.numbers = itertools.count()
        self.roots = []
        self.kinds = [
            *(lambda body, kind=kind: self.function(body, kind) for kind in FUNCTION_CALLS),
            *(lambda body, kind=kind: self.method(body, kind) for kind in METHOD_CALLS),
            *(self.closure, self.expression, self.generator, self.delegation, self.coroutine),
            *(self.exception, self.dropped),
        ]
        self.write_module()
        self.text = "\n".join(self.source) + "\n"

    def new_name(self):
        return f"f{next(self.numbers)}"

    def emit(self, name, lines):
        function = Function(name, FILE, set(), {})
        for text, call in lines:
            self.source.append(text)
            function.lines.add(len(self.source))
            if call:
                function.calls[len(self.source)] = call
        return function

    def define(self, body, keyword="def", decorators=()):
        name = self.new_name()
        head = [*decorators, f"{keyword} {name}(argument=None):"]
        return self.emit(name, [*map(Line, head), *indented(body)])

    def function(self, body, kind="plain"):
        text, via = FUNCTION_CALLS[kind]
        callee = self.define(body)
        return [Line(text.format(f=callee.name), Call(kind, via, callee))]

    def method(self, body, kind):
        name, decorators, use = METHOD_CALLS[kind]
        instance = self.new_name()
        owner = instance.upper()
        head = [*decorators, f"def {name}(self, argument=None):"]
        self.source.append(f"class {owner}:")
        callee = self.emit(f"{owner}.{name}", indented([*map(Line, head), *indented(body)]))
        self.source.append(f"{instance} = object.__new__({owner})")
        return [Line(use.format(C=owner, o=instance), Call(kind, (), callee))]

    def closure(self, body):
        name = self.new_name()
        self.source.append(f"def make_{name}(cell):")
        lines = [Line("def inner():"), *indented([*body, Line("return cell")])]
        callee = self.emit(f"make_{name}.<locals>.inner", indented(lines))
        self.source += ["    return inner", f"{name} = make_{name}(1)"]
        return [Line(f"{name}()", Call("closure", (), callee))]

    def expression(self, body):
        """A lambda that runs a generator expression."""
        name = self.new_name()
        ((text, call),) = self.function(body)
        outer = self.emit("<lambda>", [Line(f"{name} = lambda: [*({text} for _ in ONCE)]")])
        (line,) = outer.lines
        inner = Function("<lambda>.<locals>.<genexpr>", FILE, {line}, {line: call})
        outer.calls[line] = Call("generator expression", (), inner)
        return [Line(f"{name}()", Call("lambda", (), outer))]

    def generator(self, body):
        callee = self.define([Line("yield"), *body, Line("yield")])
        use = self.random.choice(["for _ in {}(): pass", "list({}())"])
        return [Line(use.format(callee.name), Call("generator", (), callee))]

    def delegation(self, body):
        inner = self.define([Line("yield"), *body])
        return self.generator([Line(f"yield from {inner.name}()", Call("yield from", (), inner))])

    def coroutine(self, body):
        pause = self.define([Line("yield")], decorators=["@coroutine"])
        pausing = Line(f"await {pause.name}()", Call("await", (), pause))
        inner = self.define([pausing, *body], "async def")
        outer = self.define([Line(f"await {inner.name}()", Call("await", (), inner))], "async def")
        return [Line(f"for _ in {outer.name}().__await__(): pass", Call("coroutine", (), outer))]

    def exception(self, body):
        """It passes through one function on its way to the handler."""
        raising = self.function([*body, Line("raise KeyError")])
        ((text, call),) = self.function(raising, self.random.choice(["plain", "C with the GIL"]))
        attempt = Line("    " + text, call._replace(kind="exception"))
        return [Line("try:"), attempt, Line("except KeyError:"), Line("    pass")]

    def recursion(self, body):
        """Each level is a function of its own in the tree, so a missing level shows."""
        name = self.new_name()
        lines = [Line("if depth:"), Line(f"    return {name}(depth - 1)"), *body]
        callee = self.emit(name, [Line(f"def {name}(depth):"), *indented(lines)])
        first = min(callee.lines)
        for _ in range(RECURSION_DEPTH):
            calls = {first + 2: Call("recursion", (), callee)}
            callee = Function(name, FILE, {first, first + 1, first + 2}, calls)
        return [Line(f"{name}({RECURSION_DEPTH})", Call("recursion", (), callee))]

    def dropped(self, body):
        """Each line makes a code object, runs it and frees it. The line tells which it must be."""
        lines = []
        for file, owner, name, blanks in DROPPED:
            ((text, call),) = self.function(self.random.choice(LEAVES) if lines else body)
            source = f"class {owner}:\n def {name}():\n" + "\n" * blanks + f"  {text}\n"
            callee = Function(f"{owner}.{name}", file, {2, 3 + blanks}, {3 + blanks: call})
            packed = self.new_name()
            self.source.append(
                f"{packed} = dumps(innermost(compile({source!r}, {file!r}, 'exec')))"
            )
            lines.append(
                Line(f"FunctionType(loads({packed}), GLOBALS)()", Call("dropped", (), callee))
            )
        return spaced(lines)

    def compiled(self):
        """As `dropped`, from source. Compiling is slow, so these functions run for longer."""
        lines = []
        for file, blanks in [("one.py", 0), ("two.py", 0), ("two.py", 3)]:
            source = "def fresh():\n" + "\n" * blanks + " bridge_work(9000)\n"
            calls = {2 + blanks: LEAVES[-1][0].call}
            callee = Function("fresh", file, {1, 2 + blanks}, calls)
            code = f"compile({source!r}, {file!r}, 'exec').co_consts[0]"
            lines.append(Line(f"FunctionType({code}, GLOBALS)()", Call("compiled", (), callee)))
        return spaced(lines)

    def tree(self):
        """Lines that make every kind of call three times, nested at random."""
        kinds = self.kinds * 3
        self.random.shuffle(kinds)
        waiting = []
        for kind in kinds:
            count = min(len(waiting), self.random.choice([0, 0, 1, 1, 1, 2]))
            parts = [waiting.pop() for _ in range(count)] + [self.random.choice(LEAVES)]
            self.random.shuffle(parts)
            waiting.append(kind([line for part in parts for line in part]))
        return [line for part in waiting for line in part]

    def phase(self, body):
        """Lines that repeat the body for PHASE_SECONDS of their thread's CPU time."""
        start = Line(f"end = thread_time() + {PHASE_SECONDS}")
        return [start, Line("while thread_time() < end:"), *indented(body)]

    def thread(self, lock):
        # With a C function of ours below all its work, a stack with no Python frames is wrong.
        work = self.function(self.phase(self.tree()), "C with the GIL")
        root = self.define([*work, Line(f"{lock}.release()")])
        self.roots.append(Call("thread", ("start_thread",), root))
        return Line(f"start_new_thread({root.name}, ())")

    def foreign_thread(self):
        root = self.define(self.phase(self.tree()))
        self.roots.append(Call("thread of C", ("start_thread", "bridge_acquiring"), root))
        return Line(f"bridge_in_thread({root.name})", Call("C leaf", ("bridge_in_thread",), None))

    def write_module(self):
        deep = self.recursion(self.function(LEAVES[-1]))
        ((forked, call),) = self.function(self.phase(self.tree()))
        batch = [
            *self.function(self.phase([*self.tree(), *deep, *self.compiled()])),
            self.thread("first_done"),
            self.thread("second_done"),
            self.foreign_thread(),
            Line("first_done.acquire(), second_done.acquire()"),
            Line("worker = fork()"),
            Line("if not worker:"),
            Line("    " + forked, call._replace(kind="forked worker")),
            Line("    _exit(0)"),
            Line("assert waitpid(worker, 0)[1] == 0"),
            Line(r"write(1, b'%d\n' % worker)"),
        ]
        loop = [Line(r"while write(1, b'ready\n') and read(0, 99):")]
        module = self.emit("<module>", loop + indented(self.function(batch)))
        self.roots.append(Call("main thread", MAIN_THREAD, module))
