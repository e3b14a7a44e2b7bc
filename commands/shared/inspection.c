#include "commands/shared/inspection.h"

#include "base/array.h"
#include "base/scoped.h"
#include "daemon/sandbox/remote_access.h"

/* Room for the largest DWARF that is read, and much to spare. */
#define MAX_MEMORY_BYTES (UINT64_C(4) << 30)

struct inspector {
	const struct inspection *inspection;
	int opener_channel;
};

static int prepare(void *context, struct error *err)
{
	const struct inspection *inspection = ((struct inspector *)context)->inspection;

	return inspection->prepare ? inspection->prepare(inspection->context, err) : 0;
}

static int run(void *context, int channel, struct activity *activity, struct error *err)
{
	const struct inspector *inspector = context;
	const struct inspection *inspection = inspector->inspection;
	struct remote_access remote;

	remote_access_init(&remote, inspector->opener_channel, activity);
	return inspection->inspect(inspection->context, &remote.access, channel, err);
}

int inspection_run(struct inspection *inspection, struct error *err)
{
	SCOPED(child) struct child opener = { 0 };
	SCOPED(child) struct child worker = { 0 };

	inspection->policy.debug_directories = inspection->debug_directories.paths.items;
	inspection->policy.debug_directory_count = inspection->debug_directories.paths.count;
	int rc = opener_start(&opener, &inspection->policy, err);
	if (rc < 0)
		return rc;

	int kept[] = { opener.channel, inspection->kept_fd };
	/* No other worker would take over, so this one gets more time than a recording's. */
	struct child_job job = { .name = "cairn-worker",
				 .kept_fds = kept,
				 .kept_count = ARRAY_LEN(kept),
				 .prepare = prepare,
				 .run = run,
				 .context = &(struct inspector){ inspection, opener.channel },
				 .max_memory_bytes = MAX_MEMORY_BYTES,
				 .min_patience_seconds = PATIENCE_DWARF };
	rc = child_start_confined(&worker, &job, err);
	if (rc == 0 && inspection->serve)
		inspection->serve(inspection->context, &worker);
	return rc < 0 ? rc : child_finish(&worker, err);
}
