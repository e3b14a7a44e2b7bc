/*
 * The two files in which runtimes name their code: perf maps and jitdumps.
 *
 * Both grow while they are read. Each call takes up what is new and whole, and leaves a
 * half-written entry for the next. Both fail with -EFBIG past a limit.
 */
#pragma once

#include "symbolizer/jit_symbols.h"

/* How far a file has been read. Zeroed at first. */
struct jit_file_position {
	uint64_t offset;
	uint64_t last_bytes; /* What came just before: if that changes, the file was rewritten. */
	bool was_rewritten; /* The last call found that, and began again. */
	uint64_t modified_ns; /* The file's time at the last call, since 1970. */
	/* The caller sets how far the writer's CLOCK_MONOTONIC is ahead of the samples'. */
	int64_t clock_offset_ns;
};

/* A perf map has no times, so its new entries get `time_ns`. */
int perf_map_read(int fd, uint64_t time_ns, struct jit_file_position *position,
		  struct jit_symbols *symbols);
/* `time_ns` stands in for a jitdump's own times unless they are CLOCK_MONOTONIC's. */
int jitdump_read(int fd, uint64_t time_ns, struct jit_file_position *position,
		 struct jit_symbols *symbols);
