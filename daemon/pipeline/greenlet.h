/*
 * Python's greenlets, which gevent and eventlet run on, share their thread's stack. One that is
 * resumed lies below the frames of whichever resumed it, and its oldest return address leads into
 * those. So a stack must end at the function in which a greenlet starts.
 */
#pragma once

#include "daemon/pipeline/image.h"

/* Tells the image's unwind table where that is. Does nothing if the image is not greenlet's. */
void greenlet_mark_first_frame(struct image *image);

/* Whether this function of greenlet's runs between the swap of one stack and that of the other. */
bool greenlet_is_switching(const char *function);
