#include "daemon/sandbox/flag_reader.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/exit_status.h"
#include "base/scoped.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/runtime_flags.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/child.h"

static int read_flags(void *context, struct child_links *links)
{
	const int *fds = context;
	uint32_t flags = runtime_flags_read(fds[0], fds[1]);

	return channel_send(links->channel, &flags, sizeof(flags), -1) < 0 ? EXIT_FAILED :
									     EXIT_DONE;
}

/* Each target gets a new process, so one that takes it over sees only its own secrets. */
uint32_t flag_reader_run(uint32_t tid)
{
	SCOPED(fd) int arguments = proc_open(tid, "cmdline", O_RDONLY);
	SCOPED(fd) int environment = proc_open(tid, "environ", O_RDONLY);
	int fds[] = { arguments, environment < 0 ? -1 : environment };
	struct child_job job = { .name = "cairn-flags",
				 .kept_fds = fds,
				 .kept_count = ARRAY_LEN(fds),
				 .run = read_flags,
				 .context = fds,
				 .shares_no_memory = true };
	SCOPED(child) struct child reader = { 0 };
	struct error err;
	uint32_t flags;

	if (arguments < 0 || child_start_confined(&reader, &job, &err) < 0)
		return 0;
	return child_receive(&reader, &flags, sizeof(flags)) ? flags : 0;
}
