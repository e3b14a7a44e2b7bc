#pragma once

#include <stdbool.h>

enum {
	NAME_SIZE = 1024
};

/*
 * Makes a symbol readable: demangled if it is C++, Rust or D, and without parameter list, symbol
 * version or Rust hash. A name that does not fit has "<...>" for its template arguments or, failing
 * that, ends in "...". One that takes too long stays mangled; time_limit.h says what that needs.
 */
void demangle(const char *symbol, char out[NAME_SIZE]);
/* Whether it begins as the symbols of those languages do. */
bool symbol_is_mangled(const char *symbol);

/* GNAT's symbols look like C's, as in package__procedure. Only the caller can tell them apart. */
bool name_may_be_ada(const char *name);
void demangle_ada(char name[NAME_SIZE]);

/* The name loses its end if there is no room for the suffix. */
void name_append(char name[NAME_SIZE], const char *suffix);
