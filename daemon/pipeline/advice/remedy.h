/* What all remedies share: their text, and what they may ask the user to change in cairn. */
#pragma once

#include <stdbool.h>

enum {
	REMEDY_SIZE = 640
};

/* Zero it to begin. What does not fit is left off. */
struct remedy_text {
	char text[REMEDY_SIZE];
};

__attribute__((format(printf, 2, 3))) void remedy_add(struct remedy_text *remedy,
						      const char *format, ...);

enum advising_command {
	ADVISING_INSPECTION, /* stack and check, which sample nothing. */
	ADVISING_RECORD,
	ADVISING_DAEMON, /* And query, which shows what the daemon found. */
	ADVISING_REPORT,
};

struct advice_setting {
	enum advising_command command;
	bool samples_by_period;
	bool has_debug_directory;
	bool downloads;
	bool is_live; /* For top, which cannot wait for a download. */
	bool skips_runtimes; /* The user has turned off the reading of interpreters' frames. */
	bool unwinds_by_fp_alone;
	bool reads_runtimes; /* It is on, and the capture can do it. */
	bool hides_kernel_from_root; /* kernel.kptr_restrict is 2. */
};

/* How to take fewer samples, such as "lower -F". */
const char *remedy_fewer_samples(const struct advice_setting *setting);
