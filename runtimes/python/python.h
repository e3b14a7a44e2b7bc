/* CPython. bpf/python_walk.h reads its frames. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime python_runtime;
