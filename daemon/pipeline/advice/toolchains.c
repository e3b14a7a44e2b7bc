#include "daemon/pipeline/advice/toolchains.h"

static const struct toolchain toolchains[LANGUAGE_COUNT] = {
	[LANGUAGE_UNKNOWN] = {
		.unwind_data = "have its compiler write unwind tables",
		.frame_pointers = "have its compiler keep frame pointers",
		.names = "build it without stripping its symbols",
		.lines = "have its compiler write debug information",
		.build_id = "have its linker write one",
		.without_unwind_data = "unwind tables turned off",
	},
	[LANGUAGE_C] = {
		.unwind_data = "compile with -fasynchronous-unwind-tables",
		.frame_pointers = "compile with -fno-omit-frame-pointer",
		.names = "link without -s and strip only with --strip-debug",
		.lines = "compile with -g",
		.build_id = "link with -Wl,--build-id",
		.without_unwind_data = "-fno-asynchronous-unwind-tables",
	},
	/* Go's own code always has unwind data, frame pointers, names and lines. */
	[LANGUAGE_GO] = {
		.names = "build without -ldflags=-s, which strips the names of its C functions",
		.lines = "build without -ldflags=-w",
		.build_id = "build with -ldflags=-B=0xHEX, giving each build its own digits",
	},
	[LANGUAGE_RUST] = {
		.unwind_data = "compile with -C force-unwind-tables=yes",
		.frame_pointers = "compile with -C force-frame-pointers=yes",
		.names = "compile with -C strip=none (in Cargo, strip = false)",
		.lines = "compile with -C debuginfo=1 (in Cargo, debug = 1)",
		.build_id = "compile with -C link-arg=-Wl,--build-id",
		.without_unwind_data = "panic=abort but not -C force-unwind-tables=yes",
	},
	/* Its own code always has unwind data. */
	[LANGUAGE_OCAML] = {
		.frame_pointers = "use an OCaml that keeps them (in opam, ocaml-option-fp)",
		.names = "do not strip it",
		.lines = "compile with ocamlopt -g",
		.build_id = "link with ocamlopt -ccopt -Wl,--build-id",
	},
	/* Its own code keeps its frames on the heap, and the frame pointer's register for them. */
	[LANGUAGE_HASKELL] = {
		.names = "compile with ghc -g and do not strip it",
		.lines = "compile with ghc -g",
		.build_id = "link with ghc -optl-Wl,--build-id",
	},
	[LANGUAGE_ZIG] = {
		.unwind_data = "build with zig's -funwind-tables",
		.frame_pointers = "build with zig's -fno-omit-frame-pointer",
		.names = "build with zig's -fno-strip and do not strip it",
		.lines = "build with zig's -fno-strip",
		.build_id = "build with zig's --build-id",
		.without_unwind_data = "zig's -fno-unwind-tables",
	},
};

const struct toolchain *toolchain_of(enum language language)
{
	return &toolchains[language];
}
