/* --capture, which the commands that sample share. */
#pragma once

#include "base/array.h"
#include "commands/shared/options.h"
#include "daemon/capture/sampler.h"

#define CAPTURE_HELP \
	"      --capture HOW       bpf; perf, which needs no root; or auto (default: bpf if it can)\n"

static inline int option_capture(const char *text, enum capture *out, struct error *err)
{
	static const char *const names[] = {
		[CAPTURE_AUTO] = "auto", [CAPTURE_BPF] = "bpf", [CAPTURE_PERF] = "perf"
	};
	int choice = option_choice("--capture", text, names, ARRAY_LEN(names), err);

	*out = choice;
	return choice;
}
