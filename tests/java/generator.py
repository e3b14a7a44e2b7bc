"""Writes a Java program in which each method has one legal caller, and one line in it.

The methods are tiny, so that many samples strike in prologues, stubs and inlined code. For each
line on its standard input, the program works for `batch_seconds` of CPU time. It then prints how
many generations have been unloaded, and "ready". With generations, a batch takes two such lines.
"""

import itertools
import random
import re

from call_graph import Call, Line, Method, block, indented, nested

THREADS = 4
THREAD_SECONDS = 0.05
GENERATIONS = 4
GENERATION_SECONDS = 0.3
# The compilers inline a method into itself once, so a frame holds two levels. With an odd number of
# levels, the last frame's estimate can show one that never ran; docs/accuracy.md has that limit.
RECURSION_DEPTH = 21  # Below the first level.
# A method's name begins with one of these, so that options can keep some from being inlined or
# compiled at all.
PREFIXES = ["m"] * 5 + ["apart"] * 2 + ["interpreted"]

PRELUDE = """\
package graph;

import fixture.Bridge;
import fixture.Support;
import java.lang.invoke.MethodHandle;
import java.lang.reflect.Method;
import java.util.function.IntConsumer;
"""


def library(*names):
    """Calls of methods outside the graph whose names begin so."""
    return [Call("library", library=re.escape(name)) for name in names]


def native(name, *helpers, callee=None):
    """A call of a method of Bridge, which goes through the C functions that are given."""
    via = (f"Java_fixture_Bridge_{name}", *helpers)
    method = Method(f"fixture.Bridge.{name}", None, {None: [Call("back from C", callee, via)]})
    return Call("native", method)


def support(text):
    return Line(text, library("fixture.Support."))


def c_work(turns):
    return Line(f"Bridge.work({turns});", [native("work", "bridge_work")])


def guarded(lines):
    """For calls that declare a checked exception."""
    return [*block("try", lines), *block("catch (Throwable e)", [Line("throw Support.THROWN;")])]


NEW_OBJECT = library("java.lang.Object.<init>")
USES_FOLDED = guarded(
    [Line("Support.sink += (int) Support.FOLDED.invokeExact();", library("java.lang.invoke."))]
)
NAME_THREAD = Line('Bridge.nameThread("graph");', [native("nameThread")])
MEET = support("Support.meet();")

# The leaves and the kinds of call are of two sorts. A slow one takes as long as dozens of the
# others, so some trees go without.
FAST_LEAVES = [
    [Line("Support.sink += n;")],
    [Line("Support.sink ^= n * 31;")],
    block("for (int i = n & 15; i > 0; i--)", [Line("Support.sink += Support.FROM[i] * i;")]),
    [Line("Support.kept = new int[n & 15];")],
    [Line("Support.kept = new Object();", NEW_OBJECT)],
    [Line("if (Support.THINGS[n & 3] instanceof Comparable) Support.sink++;")],
    [
        Line(
            "System.arraycopy(Support.FROM, 0, Support.TO, 1, n & 255);",
            library("java.lang.System.arraycopy"),
        )
    ],
    [Line("Support.real = Math.sqrt(n) + Math.log(n);", library("java.lang.Math."))],
    USES_FOLDED,
]
SLOW_LEAVES = [
    [c_work(200)],
    [Line("Support.kept = new byte[20000];")],
    [Line("Support.kept = new int[2][n & 7];")],
    [Line("Support.real = Math.sin(n) + Math.pow(n, 0.3);", library("java.lang.Math."))],
    [Line('Support.sink += Support.TEXT.indexOf("end");', library("java.lang.String.indexOf"))],
    [Line("Support.sink += System.nanoTime();", library("java.lang.System.nanoTime"))],
]


class Source:
    """One file, with a nested class for each method.

    A method of this class that takes `body` defines a Java method with those lines, and returns
    lines that call it. Each Java method has an argument `n`, which keeps changing.
    """

    def __init__(self, name, seed, implements=""):
        self.name = name
        self.random = random.Random(seed)
        self.lines = [*PRELUDE.split("\n"), f"public class {name} {implements} {{"]
        self.numbers = itertools.count()
        self.fast_kinds = [self.static, self.instance, self.constructor, self.lambda_, self.handle]
        self.fast_kinds += [self.virtual, self.interface, self.many_arguments]
        self.fast_kinds += [self.synchronized, self.loop]
        self.slow_kinds = [self.exception, self.new_exception, self.through_c, self.reflection]
        self.slow_kinds += [self.contended, self.invalidating]

    @property
    def text(self):
        return "\n".join([*self.lines, "}", ""])

    def new_names(self):
        """For a class and its method."""
        number = next(self.numbers)
        return f"K{number}", f"{self.random.choice(PREFIXES)}{number}"

    def emit(self, name, head, body, end="}"):
        """The line of the head has code only if it makes calls, as a constructor's does."""
        method = Method(f"graph.{self.name}{name}", f"{self.name}.java", {})
        for line in [head, *indented(body), Line(end)]:
            self.lines.append("        " + line.text)
            if line is not head or head.calls:
                method.calls[len(self.lines)] = list(line.calls)
        return method

    def define(self, owner, name, head, body, *members, parent="", end="}"):
        """A class with one method, and other members that the graph never runs."""
        self.lines.append(f"    public static class {owner} {parent} {{")
        self.lines += ["        " + member for member in members]
        head = head if isinstance(head, Line) else Line(head + " {")
        method = self.emit(f"${owner}.{name}", head, body, end)
        self.lines.append("    }")
        return method

    def static(self, body, kind="static", modifiers=""):
        owner, name = self.new_names()
        callee = self.define(owner, name, f"static {modifiers} void {name}(int n)", body)
        return [Line(f"{owner}.{name}(n);", [Call(kind, callee)])]

    def synchronized(self, body):
        return self.static(body, "synchronized", "synchronized")

    def contended(self, body):
        return block("synchronized (Support.LOCK)", self.static(body, "under a shared lock"))

    def loop(self, body):
        inner = self.static(body, "loop")
        return self.static(block("for (int end = n + 2; n != end; n++)", inner))

    def instance(self, body):
        owner, name = self.new_names()
        one = f"static {owner} one = new {owner}();"
        callee = self.define(owner, name, f"void {name}(int n)", body, one)
        return [Line(f"{owner}.one.{name}(n);", [Call("instance", callee)])]

    def constructor(self, body):
        owner, _ = self.new_names()
        callee = self.define(owner, "<init>", Line(f"{owner}(int n) {{", NEW_OBJECT), body)
        return [Line(f"new {owner}(n);", [Call("constructor", callee)])]

    def many_arguments(self, body):
        """Some are passed on the stack, which the adapters between tiers then have to move."""
        owner, name = self.new_names()
        parameters = [f"{kind} {kind}{i}" for i in range(10) for kind in ("long", "double")]
        head = f"static void {name}({', '.join(parameters)}, int n)"
        callee = self.define(owner, name, head, [Line("Support.real = long9 + double9;"), *body])
        arguments = ", ".join(["n"] * (len(parameters) + 1))
        return [Line(f"{owner}.{name}({arguments});", [Call("many arguments", callee)])]

    def megamorphic(self, body, kind, declaration, relation):
        """With three receivers, the call goes through a vtable or itable stub."""
        base, name = self.new_names()
        self.lines.append(f"    {declaration} {base} {{ abstract void {name}(int n); }}")
        owners, calls = [], []
        for lines in (body, *self.random.sample(FAST_LEAVES, 2)):
            owners.append(self.new_names()[0])
            head, parent = f"public void {name}(int n)", f"{relation} {base}"
            calls.append(Call(kind, self.define(owners[-1], name, head, lines, parent=parent)))
        receivers = ", ".join(f"new {owner}()" for owner in owners)
        fields = f"static int turn; static {base}[] all = {{{receivers}}};"
        self.lines.append(f"    static class {base}s {{ {fields} }}")
        return [Line(f"{base}s.all[{base}s.turn = ({base}s.turn + 1) % 3].{name}(n);", calls)]

    def virtual(self, body):
        return self.megamorphic(body, "virtual", "static abstract class", "extends")

    def interface(self, body):
        return self.megamorphic(body, "interface", "interface", "implements")

    def lambda_(self, body):
        owner, _ = self.new_names()
        head = "static IntConsumer one = n ->"
        inner = self.define(owner, "lambda$static$0", head, body, end="};")
        name = f"graph.{self.name}${owner}$$Lambda.accept"
        hidden = Method(name, None, {None: [Call("lambda", inner)]})
        return [Line(f"{owner}.one.accept(n);", [Call("hidden class", hidden)])]

    def indirect(self, body, kind, field, use, first_method):
        owner, name = self.new_names()
        field = f'static final {field}({owner}.class, "{name}");'
        callee = self.define(owner, name, f"public static void {name}(int n)", body, field)
        call = Call(kind, callee, library=re.escape(first_method))
        return guarded([Line(f"{owner}.{use};", [call])])

    def handle(self, body):
        field = "MethodHandle ONE = Support.handle"
        return self.indirect(
            body, "method handle", field, "ONE.invokeExact(n)", "java.lang.invoke."
        )

    def reflection(self, body):
        field, first = "Method ONE = Support.method", "java.lang.reflect.Method.invoke"
        lines = self.indirect(body, "reflection", field, "ONE.invoke(null, n)", first)
        return [
            line._replace(calls=[*line.calls, *library("java.lang.Integer.valueOf")])
            if line.calls
            else line
            for line in lines
        ]

    def consumer(self, body):
        """Returns an expression for an IntConsumer, and its method."""
        owner, _ = self.new_names()
        one, parent = f"static {owner} one = new {owner}();", "implements IntConsumer"
        method = self.define(owner, "accept", "public void accept(int n)", body, one, parent=parent)
        return f"{owner}.one", method

    def through_c(self, body):
        one, callee = self.consumer(body)
        call = native("through", "bridge_calls_back", callee=callee)
        return [Line(f"Bridge.through({one}, n);", [call])]

    def exception(self, body, throw=Line("throw Support.THROWN;"), kind="exception"):
        """It passes through one method on its way to the handler."""
        # The condition keeps javac from refusing the lines after it.
        throwing = self.static([*body, Line(f"if (n != -1) {throw.text}", throw.calls)], kind)
        handler = block("catch (IllegalStateException e)", [Line("Support.sink++;")])
        return [*block("try", self.static(throwing)), *handler]

    def new_exception(self, body):
        made = library("java.lang.IllegalStateException.<init>")
        throw = Line("throw new IllegalStateException();", made)
        return self.exception(body, throw, "new exception")

    def invalidating(self, body):
        """Its compiled frame is deoptimized while a callee runs, and stays so for many samples."""
        inner = [support("if (Support.invalidate())"), *indented([c_work(2_000_000)]), *body]
        return self.static([*USES_FOLDED, *self.static(inner, "invalidating")])

    def unstable(self, body):
        """C2 leaves out a branch that was never taken, and must deoptimize once it is."""
        return block(f"if (Support.batch % 8 >= {self.random.randint(2, 7)})", self.static(body))

    def recursion(self, body):
        """Each level is a method of its own in the graph, so a missing level shows."""
        owner, name = self.new_names()
        lines = [Line("if (depth > 0) {"), Line(f"    {name}(depth - 1, n);"), Line("    return;")]
        head = f"static void {name}(int depth, int n)"
        callee = self.define(owner, name, head, [*lines, Line("}"), *body])
        first = min(callee.calls)
        for _ in range(RECURSION_DEPTH):
            # The compilers may merge the two returns, so each level has all the lines.
            calls = {line: [] for line in callee.calls} | {first + 1: [Call("recursion", callee)]}
            callee = Method(callee.name, callee.file, calls)
        return [Line(f"{owner}.{name}({RECURSION_DEPTH}, n);", [Call("recursion", callee)])]

    def phase(self, body, seconds, turns):
        """Lines that repeat the body for some CPU time, in a loop that is replaced on the stack."""
        clock = [native("cpuMicros")]
        start = Line(f"long end = Bridge.cpuMicros() + {round(seconds * 1e6)};", clock)
        repeated = block(f"for (int turn = 0; turn < {turns}; turn++, n++)", body)
        return self.static([start, *block("while (Bridge.cpuMicros() < end)", repeated, clock)])

    def trees(self, seconds):
        fast = nested(self.random, self.fast_kinds * 2 + [self.unstable], FAST_LEAVES)
        mixed = nested(self.random, self.fast_kinds + self.slow_kinds, FAST_LEAVES + SLOW_LEAVES)
        return [*self.phase(fast, 0.6 * seconds, 100), *self.phase(mixed, 0.4 * seconds, 10)]

    def witnesses(self, seconds):
        """Each kind of call leads to long work in C, so that every run samples it in every tier."""
        kinds = [*self.fast_kinds, *self.slow_kinds, self.recursion]
        return self.phase([line for kind in kinds for line in kind([c_work(30_000)])], seconds, 1)


class Program:
    """`roots` are the calls with which its threads begin.

    With generations, each batch also loads one, runs it and unloads it. They differ only in name,
    so that the JVM is apt to put each method at the address of its predecessor's.
    """

    def __init__(self, seed, has_generations):
        self.app = Source("App", seed)
        self.generations = [
            Source(f"G{number}", seed, "implements IntConsumer")
            for number in range(GENERATIONS if has_generations else 0)
        ]
        self.batch_seconds = THREADS * THREAD_SECONDS + has_generations * GENERATION_SECONDS
        self.roots = []
        self.write_main()

    def thread_body(self):
        work = self.app.trees(THREAD_SECONDS)
        return [NAME_THREAD, MEET, *block("while (true)", [MEET, *work, MEET])]

    def java_thread(self):
        owner, _ = self.app.new_names()
        body = [Line("int n = 0;"), *self.thread_body()]
        root = self.app.define(owner, "run", "public void run()", body, parent="extends Thread")
        self.roots.append(Call("thread", root, ("start_thread",)))
        return Line(f"new {owner}().start();")

    def foreign_thread(self):
        one, root = self.app.consumer(self.thread_body())
        via = ("start_thread", "bridge_attaches", "bridge_calls_back")
        self.roots.append(Call("thread of C", root, via))
        return Line(f"Bridge.startThread({one});")

    def generation(self, number, source):
        """Lines that call it through a method that calls no other generation."""
        body = source.trees(0.9 * GENERATION_SECONDS) + source.witnesses(0.1 * GENERATION_SECONDS)
        entry = source.emit(".accept", Line("public void accept(int n) {"), body)
        calls = [*library("fixture.Support.load"), Call(f"generation {number}", entry)]
        caller = self.app.static(guarded([Line(f"Support.load({number}).accept(n);", calls)]))
        return block(f"if (Support.batch % {GENERATIONS} == {number})", caller)

    def write_main(self):
        app = self.app
        start = [
            Line("int n = 0;"),
            Line("Support.initialize(App.class);"),
            *(self.java_thread() for _ in range(THREADS - 2)),
            self.foreign_thread(),
        ]
        wait = support("Support.awaitLine();")
        batch = [wait, Line("Support.batch++;"), MEET, *app.witnesses(THREAD_SECONDS), MEET]
        if self.generations:
            # One line of input unloads the last generation, and a second runs the next.
            batch.insert(1, Line("System.gc();", library("java.lang.System.gc")))
            batch.append(support("Support.awaitLine();"))
        for number, source in enumerate(self.generations):
            batch += self.generation(number, source)
        head = Line("public static void main(String[] arguments) throws Exception {")
        main = app.emit(".main", head, [*start, NAME_THREAD, MEET, *block("while (true)", batch)])
        self.roots.append(Call("main thread", main, ("start_thread", "JavaMain")))
