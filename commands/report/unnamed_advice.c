#include "commands/report/unnamed_advice.h"

#include "base/log.h"
#include "commands/shared/advice.h"
#include "daemon/host/proc_access.h"

void unnamed_advice_log(const struct profile *profile, const struct debug_sources *sources,
			const struct view *view)
{
	struct proc_access host;
	SCOPED(shortfalls)
	struct shortfalls shortfalls = { .profile = profile,
					 .setting = debug_sources_advice(sources, ADVISING_REPORT),
					 .host = &host.access };
	SCOPED(heap) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return;
	proc_access_init(&host, NULL);
	if (shortfalls_find(&shortfalls, !view->no_kernel))
		advice_write_unnamed(&shortfalls, stream);
	if (fclose(stream) == 0)
		log_lines(text);
}
