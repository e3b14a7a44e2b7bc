/* Which compiler made a binary, as far as that decides what its flags are called. */
#pragma once

#include "binary/elf_file.h"

enum language {
	LANGUAGE_UNKNOWN, /* Also any other, and a mix of Rust and C++. */
	LANGUAGE_C, /* And all else that GCC or Clang compiles. */
	LANGUAGE_GO,
	LANGUAGE_RUST,
	LANGUAGE_OCAML,
	LANGUAGE_HASKELL,
	LANGUAGE_ZIG,
	LANGUAGE_COUNT,
};

/* It reads several sections, so keep the result. */
enum language language_of(const struct elf_file *file);
