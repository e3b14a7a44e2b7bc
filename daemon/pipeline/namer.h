/*
 * Names for the addresses of user code, with the open binaries that the names come from and the
 * profile that they go into. The pipeline has one, and so does `cairn stack`.
 */
#pragma once

#include "daemon/pipeline/advice/advisor.h"
#include "daemon/pipeline/jit_names.h"
#include "daemon/pipeline/native_names.h"
#include "daemon/pipeline/process_code.h"

struct namer {
	struct profile profile;
	struct locations locations;
	struct images images;
	struct native_names native;
	struct jit_names jit;
	struct advisor advisor;
	uint64_t unsettled_images; /* Times that an image's DWARF did not fit. The owner may take
				      it. */
};

/*
 * Borrows the access, and what the options point to. The namer must not move afterwards, and lasts
 * as long as the process does.
 */
void namer_init(struct namer *namer, const struct naming_options *options,
		const struct target_access *access);

/* Names a frame that was just unwound. Returns its location, or 0 if there is no room. */
uint32_t namer_locate(struct namer *namer, const struct process_code *code,
		      const struct unwind_frame *frame);
