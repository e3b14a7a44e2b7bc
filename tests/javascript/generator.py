"""Writes JavaScript in which each function has one legal caller, and one line in it.

The functions are tiny, so that many samples strike in prologues, builtins and inlined code.
graph_driver.js loads the scripts. For each line on its standard input, the program works for
BATCH_SECONDS of CPU time.
"""

import itertools
import random

from call_graph import Call, Line, Method, block, indented, nested

BATCH_SECONDS = 0.1
SCRIPTS = 4
RECURSION_DEPTH = 12  # Below the first level.

# What a call's `via` may hold, besides builtins. Each of the first three stands for a run of native
# frames: one that begins with a function which tells who has called it, or any other.
POW, JSON_PARSE, NATIVE = "C's pow", "C++'s JSON.parse", "native code"
REGEXP = "[regexp]"
# Native frames that are there only until an inline cache has learnt the call.
CACHE_MISS = "a cache's miss"


def builtins(*names):
    return tuple(f"[builtin: {name}]" for name in names)


def leaf(text, *via):
    return Line(text, [Call("leaf", via=via)])


def driver(name):
    return [Call("driver", library=name)]


DISTURB = Line("if (--state.countdown < 0) disturb();", driver("disturb"))
LONG_COPY = leaf("TO.set(FROM);", *builtins("set"))

# The leaves and the kinds of call are of two sorts. A slow one takes as long as dozens of the
# others, so some trees go without.
FAST_LEAVES = [
    [Line("state.sink = (state.sink + n) & 0xffff;")],
    [Line("state.sink ^= n & 1023;")],
    [DISTURB],
    block("for (let i = n & 7; i > 0; i--)", [Line("state.sink ^= FROM[i] * i;")]),
    [Line("state.kept = { n, next: null };")],
    [Line("state.kept = [n, n + 0.5];")],
    [leaf("state.real = Math.sqrt(n);", *builtins("sqrt"))],
    [Line("state.real = (n + 0.5) % 3.25;")],
]
SLOW_LEAVES = [
    [DISTURB],
    [leaf("state.real = Math.pow(n + 0.5, 0.3);", *builtins("pow"), POW)],
    [leaf("TO.set(FEW);", *builtins("set"))],
    [leaf("state.kept = new Array(500);", *builtins("Array"))],
    [leaf('state.sink ^= TEXT.indexOf("bc");', *builtins("indexOf"))],
    [leaf("state.kept = /^(?:ab)+c/.test(TEXT);", *builtins("test"), REGEXP)],
    # Its code calls C++, to grow the stack on which it backtracks.
    [leaf("state.kept = /^(a|b)*c/.test(TEXT);", *builtins("test"), REGEXP)],
    [Line('state.kept = "n" + (n + 0.25);')],
]


class Program:
    """`scripts` has the lines of each file, and `main` is the function that the driver calls.

    A method of this class that takes `body` defines a function with those lines, and returns lines
    that call it. Each function has an argument `n`, which keeps changing.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.scripts = {f"graph{number}.js": ['"use strict";'] for number in range(SCRIPTS)}
        # V8 counts positions in characters, of one or two bytes.
        self.scripts["graph1.js"].append("// Two bytes for each character: \u03bb\u2192\U0001f600")
        self.numbers = itertools.count()
        self.fast_kinds = [self.plain, self.method, self.megamorphic, self.constructor]
        self.fast_kinds += [self.derived, self.getter, self.setter, self.closure, self.arrow]
        self.fast_kinds += [self.bound, self.apply, self.spread, self.too_many, self.too_few]
        self.fast_kinds += [self.loop, self.map, self.generator]
        self.slow_kinds = [self.exception, self.sort, self.replace, self.reviver, self.proxy]
        self.slow_kinds += [self.conversion, self.resumption, self.recursion]
        self.main = self.write_main()

    def new_name(self, prefix="f"):
        return f"{prefix}{next(self.numbers)}"

    def emit(self, name, head, body, before=(), after=(), file=None):
        """Adds a function to a script. The lines before and after it belong to no function."""
        file = file or self.random.choice(list(self.scripts))
        lines, method = self.scripts[file], Method(name, file, {})
        lines += before
        for line in block(head, body):
            lines.append(line.text)
            method.calls[len(lines)] = list(line.calls)
        lines += after
        return method

    def called(self, body, kind, use, parameters="n", via=(), after=""):
        """In `use` and `after`, @ stands for the new function's name."""
        name = self.new_name()
        callee = self.emit(
            name, f"function {name}({parameters})", body, after=[after.replace("@", name)]
        )
        return [Line(use.replace("@", name), [Call(kind, callee, via)])]

    def plain(self, body, kind="plain"):
        return self.called(body, kind, "@(n);")

    def bound(self, body):
        return self.called(body, "bound", "@b(n);", "a, n", after="const @b = @.bind(null, 1);")

    def apply(self, body):
        return self.called(body, "apply", "@.apply(null, [n]);")

    def spread(self, body):
        return self.called(body, "spread", "@(...[1, n]);", "a, n")

    def too_many(self, body):
        return self.called(body, "too many arguments", "@(n, 1, 2, 3, 4, 5, 6);")

    def too_few(self, body):
        return self.called(body, "too few arguments", "@(n);", "n, a, b, c, d")

    def map(self, body):
        return self.called(body, "map", "state.kept = [n].map(@);", via=builtins("map"))

    def sort(self, body):
        return self.called(body, "sort", "[n, n].sort(@);", via=builtins("sort"))

    def replace(self, body):
        use = 'state.kept = "ab".replace("b", @);'
        return self.called(body, "replace", use, "text, n", builtins("replace"))

    def reviver(self, body):
        return self.called(body, "reviver", 'JSON.parse("7", @);', "key, n", (JSON_PARSE,))

    def proxy(self, body):
        after = "const @p = new Proxy({}, { set: @ });"
        body = [*body, Line("return true;")]
        return self.called(body, "proxy", "@p.key = n;", "target, key, n", (CACHE_MISS,), after)

    def conversion(self, body):
        body = [Line("const n = state.sink;"), *body, Line("return 1;")]
        after = "const @o = { valueOf: @ };"
        return self.called(body, "valueOf", "state.sink ^= @o;", "", after=after)

    def loop(self, body):
        return self.plain(block("for (let i = 0; i < 2; i++)", self.plain(body, "loop")))

    def member(self, body, kind, head, use, prefix="", via=()):
        """Of a class with one instance. In `head` and `use`, @ stands for the member's name."""
        name = self.new_name()
        around = [f"const {name}o = new (class {{"], ["})();"]
        callee = self.emit(prefix + name, prefix + head.replace("@", name), body, *around)
        return [Line(use.replace("@", name), [Call(kind, callee, via)])]

    def method(self, body):
        return self.member(body, "method", "@(n)", "@o.@(n);")

    def getter(self, body):
        body = [Line("const n = state.sink;"), *body, Line("return n;")]
        return self.member(body, "getter", "@()", "state.sink ^= @o.@;", "get ", (CACHE_MISS,))

    def setter(self, body):
        return self.member(body, "setter", "@(n)", "@o.@ = n;", "set ", (CACHE_MISS,))

    def megamorphic(self, body):
        """The call has too many targets to be inlined."""
        bodies = [body, *self.random.sample(FAST_LEAVES, 4)]
        calls = [self.plain(each)[0].calls[0] for each in bodies]
        calls[0] = calls[0]._replace(kind="megamorphic")
        name = self.new_name("targets")
        targets = ", ".join(call.callee.name for call in calls)
        self.scripts[max(self.scripts)].append(f"const {name} = [{targets}]; let {name}i = 0;")
        return [Line(f"{name}[{name}i = ({name}i + 1) % {len(calls)}](n);", calls)]

    def new_class(self, body, parent="", file=None):
        name = self.new_name("K")
        return self.emit(name, "constructor(n)", body, [f"class {name} {parent} {{"], ["}"], file)

    def constructor(self, body):
        callee = self.new_class([Line("this.n = n;"), *body])
        return [Line(f"state.kept = new {callee.name}(n);", [Call("constructor", callee)])]

    def derived(self, body):
        base = self.new_class(body)
        calls_base = [Line("super(n);", [Call("super", base)])]
        callee = self.new_class(calls_base, f"extends {base.name}", base.file)
        return [Line(f"new {callee.name}(n);", [Call("constructor", callee)])]

    def made_for_each_call(self, body, kind, name, head):
        """The closure is young, so the next scavenge moves it."""
        maker = self.new_name("make")
        callee = self.emit(name, f"return {head}", body, [f"function {maker}(n) {{"], ["}"])
        lines = range(min(callee.calls) - 1, max(callee.calls) + 2)
        makes = Call("plain", Method(maker, callee.file, {line: [] for line in lines}))
        return [Line(f"(state.kept = {maker}(n))();", [makes, Call(kind, callee)])]

    def closure(self, body):
        name = self.new_name()
        return self.made_for_each_call(body, "closure", name, f"function {name}()")

    def arrow(self, body):
        """It gets a caller of its own, since without lines two would look alike."""
        return self.plain(self.made_for_each_call(body, "arrow", "<anonymous>", "() =>"))

    def generator(self, body):
        name = self.new_name()
        body = block("while (true)", [Line("const n = yield;"), *body])
        callee = self.emit(name, f"function* {name}()", body, after=[f"const {name}g = {name}();"])
        return [Line(f"{name}g.next(n);", [Call("generator", callee, builtins("next"))])]

    def resumption(self, body):
        """After `await`, its caller is whoever runs the microtasks."""
        name = self.new_name()
        callee = self.emit(name, f"async function {name}(n)", [Line("await null;"), *body])
        start = Method(name, callee.file, {line: [] for line in callee.calls})
        return [
            Line(f"{name}(n);", [Call("plain", start)]),
            Line("%PerformMicrotaskCheckpoint();", [Call("resumption", callee, (NATIVE,))]),
        ]

    def exception(self, body):
        """It passes through one function on its way to the handler."""
        throwing = self.plain([*body, Line("if (n !== -1) throw THROWN;")], "exception")
        return [*block("try", self.plain(throwing)), *block("catch", [Line("state.sink ^= 1;")])]

    def unstable(self, body):
        """The compilers leave out a branch that was never taken, and deoptimize once it is."""
        return block(f"if (state.batch % 4 >= {self.random.randint(2, 3)})", self.plain(body))

    def recursion(self, body):
        """Each level is a function of its own in the graph, so a missing level shows."""
        name = self.new_name()
        deeper = block("if (depth > 0)", [Line(f"{name}(depth - 1, n);"), Line("return;")])
        callee = self.emit(name, f"function {name}(depth, n)", [*deeper, *body])
        call_line = min(callee.calls) + 2
        for _ in range(RECURSION_DEPTH):
            calls = {line: [] for line in callee.calls} | {call_line: [Call("recursion", callee)]}
            callee = Method(name, callee.file, calls)
        return [Line(f"{name}({RECURSION_DEPTH}, n);", [Call("recursion", callee)])]

    def phase(self, body, share, turns):
        """Lines that repeat the body for some CPU time, in a loop that is replaced on the stack."""
        clock = driver("cpuMicros")
        start = Line(f"const end = cpuMicros() + {round(share * BATCH_SECONDS * 1e6)};", clock)
        turn = f"for (let turn = 0; turn < {turns}; turn++, n = (n + 1) & 0xffff)"
        again = Line("} while (cpuMicros() < end);", clock)
        return self.plain([start, Line("do {"), *indented(block(turn, body)), again], "phase")

    def write_main(self):
        fast = nested(self.random, [*self.fast_kinds * 2, self.unstable], FAST_LEAVES)
        mixed = nested(self.random, self.fast_kinds + self.slow_kinds, FAST_LEAVES + SLOW_LEAVES)
        mixed += [line for lines in SLOW_LEAVES for line in self.plain(lines)]
        # Each kind of call leads to long work, so that every run samples it in every tier.
        kinds = self.fast_kinds + self.slow_kinds
        witnesses = [line for kind in kinds for line in kind([LONG_COPY])]
        batch = [
            Line("awaitLine();", driver("awaitLine")),
            Line("const n = state.batch++;"),
            *self.phase([*fast, *self.plain([DISTURB])], 0.5, 100),
            *self.phase(mixed, 0.35, 20),
            *self.phase(witnesses, 0.15, 10),
        ]
        return self.emit("main", "function main()", block("while (true)", batch))
