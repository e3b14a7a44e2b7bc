#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/shared/entry_points.h"

int push_main(int argc __attribute__((unused)), char **argv)
{
	SCOPED(heap) char *self = realpath("/proc/self/exe", NULL);
	char path[PATH_MAX];

	if (!self) {
		log_line("cannot find cairn's own folder: %s; run cairn-push", strerror(errno));
		return EXIT_FAILED;
	}
	snprintf(path, sizeof(path), "%s/cairn-push", dirname(self));
	argv[0] = path;
	execv(path, argv);
	log_line("cannot run %s: %s; install it beside cairn", path, strerror(errno));
	return EXIT_FAILED;
}
