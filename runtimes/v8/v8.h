/* V8, the JavaScript engine of Node.js. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime v8_runtime;

/* The builtins are V8's own routines, which it generated when it was built. They have no CFI. */
static inline struct code_range v8_builtins_of(const struct runtime_recipe *recipe)
{
	return (struct code_range){ recipe->code_vaddr,
				    recipe->code_vaddr + recipe->v8.builtins_bytes };
}
