/* pprof's field numbers, and how cairn says in pprof what pprof has no field for. */
#pragma once

#include "output/profile.h"

enum pprof_profile_field {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
	PPROF_TIME = 9,
	PPROF_DURATION,
	PPROF_PERIOD_TYPE,
	PPROF_PERIOD,
	PPROF_COMMENT,
	PPROF_DEFAULT_TYPE,
	PPROF_TIMELINE = 1931, /* Not in pprof's schema; see timeline.h. */
};

enum pprof_field {
	PPROF_ID = 1, /* Of a mapping, a location or a function. */

	PPROF_TYPE_NAME = 1,
	PPROF_TYPE_UNIT,

	PPROF_SAMPLE_LOCATION = 1,
	PPROF_SAMPLE_VALUE,
	PPROF_SAMPLE_LABEL,
	PPROF_SAMPLE_MOMENTS = PPROF_TIMELINE,
	PPROF_SAMPLE_HEAP_MOMENTS,

	PPROF_LABEL_KEY = 1,
	PPROF_LABEL_TEXT,
	PPROF_LABEL_NUMBER,
	PPROF_LABEL_UNIT,

	PPROF_MAPPING_START = 2,
	PPROF_MAPPING_LIMIT,
	PPROF_MAPPING_OFFSET,
	PPROF_MAPPING_FILE,
	PPROF_MAPPING_BUILD_ID,
	PPROF_MAPPING_HAS_FUNCTIONS,
	PPROF_MAPPING_HAS_FILES,
	PPROF_MAPPING_HAS_LINES,
	PPROF_MAPPING_HAS_INLINES,

	PPROF_LOCATION_MAPPING = 2,
	PPROF_LOCATION_ADDRESS,
	PPROF_LOCATION_LINE,

	PPROF_LINE_FUNCTION = 1,
	PPROF_LINE_NUMBER,

	PPROF_FUNCTION_NAME = 2,
	PPROF_FUNCTION_SYSTEM_NAME,
	PPROF_FUNCTION_FILE,
	PPROF_FUNCTION_START_LINE,
};

#define PPROF_WHOLE_RUN_COMMENT "This profile covers the whole run of a command."
#define PPROF_RUNS_COMMENT "Runs that this profile is the sum of: "
/* A profile of waits has these two counts after its time. Only wall mode has the second. */
#define PPROF_WAITS_TYPE "waits"
#define PPROF_CPU_SAMPLES_TYPE "cpu_samples"
#define PPROF_STATE_KEY "state"
#define PPROF_LONGEST_WAIT_KEY "longest_wait"
#define PPROF_PID_KEY "pid"
#define PPROF_VERDICT_KEY "verdict"

static const char *const pprof_label_keys[LABEL_COUNT] = {
	[LABEL_PROCESS] = "process",   [LABEL_THREAD] = "thread",
	[LABEL_COMMAND] = "command",   [LABEL_CGROUP] = "cgroup",
	[LABEL_UNIT] = "unit",	       [LABEL_CONTAINER] = "container",
	[LABEL_POD] = "pod",	       [LABEL_CONTAINER_NAME] = "container_name",
	[LABEL_POD_NAME] = "pod_name",
};

/* An exact stack has no such label. */
static const char *const pprof_verdicts[PROFILE_VERDICT_COUNT] = {
	[PROFILE_EXACT] = "exact",
	[PROFILE_FRAME_POINTER] = "frame_pointer",
	[PROFILE_INCOMPLETE] = "incomplete",
};

/*
 * A mapping's file name begins with the kind of its locations' outermost frames. The kernel's is
 * the one that perf uses. An inlined frame is outermost only if its stack has nothing before it.
 */
static const char *const pprof_kind_prefixes[FRAME_KIND_COUNT] = {
	[FRAME_NATIVE] = "",
	[FRAME_INLINED] = "[inlined]",
	[FRAME_KERNEL] = "[kernel.kallsyms]",
	[FRAME_JIT] = "[jit]",
	[FRAME_MARK] = "[mark]",
	[FRAME_LANGUAGE] = "[language]",
	[FRAME_ESTIMATE] = "[estimate]",
};
