/* Tells what a native frame is to an interpreter, from its binary and its name. */
#pragma once

#include "daemon/pipeline/process_code.h"

enum frame_role role_of_frame(const struct image *interpreter, const struct unwind_frame *frame);
