#pragma once

enum {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_CHECK_FAILED = 3, /* A check that the user asked for did not hold. */
	EXIT_SIGNAL_BASE = 128, /* Plus the signal that ended a command, as shells have it. */
};
