/* C++ and Rust spell out every template argument, which can push a function's own name off a line.
 */
#pragma once

#include "output/call_tree.h"

/* Returns the label, or if it is long, `out` with "<...>" for each list of arguments. */
const char *short_name(const char *label, char out[CALL_LABEL_SIZE]);
