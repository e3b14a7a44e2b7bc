/*
 * The memory of the demangling libraries: scripts/link-demanglers sends their calls here.
 *
 * A short symbol can ask for gigabytes, and the time limit can end a demangler at any instruction.
 * With malloc, that would reach the worker's ceiling, leak, or leave the heap half changed.
 * Not for use from several threads.
 */
#pragma once

#include <setjmp.h>

/* Frees all. When the memory runs out, or a library aborts, it jumps to `way_out`. */
void scratch_reset(jmp_buf *way_out);
