/* Whose code a frame runs, so that a wait or an allocation can be charged to the user's own. */
#pragma once

#include "output/profile.h"

/* The earlier, the better a frame explains a wait to the user. */
enum code_origin {
	ORIGIN_OWN_SCRIPT,
	ORIGIN_STANDARD_SCRIPT, /* The standard library of Python, Java or Node. */
	ORIGIN_OWN,
	ORIGIN_LIBRARY, /* One that the system provides, such as libpq. */
	ORIGIN_STANDARD, /* The standard library of C, C++, Rust or Go. */
	ORIGIN_KERNEL,
	ORIGIN_NONE, /* A mark, a task or a group. */
};

/* It goes by the binary and the file where the profile has them, and always by the name. */
enum code_origin code_origin_of(const struct profile *profile, const struct profile_frame *frame,
				uint32_t binary);
/* Whether the frame is within malloc, or an allocator that replaces it. */
bool code_is_of_allocator(const struct profile *profile, const struct profile_frame *frame,
			  uint32_t binary);
