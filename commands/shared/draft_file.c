#include "commands/shared/draft_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/random.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scoped.h"

static char name[PATH_MAX];
static volatile sig_atomic_t may_have_name;
static bool has_failed_to_link;

void draft_file_end(void)
{
	if (may_have_name)
		unlink(name);
	may_have_name = false;
}

static void remove_and_die(int number)
{
	draft_file_end();
	signal(number, SIG_DFL);
	raise(number);
}

/* A signal that is ignored, as under nohup, stays so. */
static void prepare_to_name(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU };
	struct sigaction old;

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (sigaction(endings[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			signal(endings[i], remove_and_die);
	may_have_name = true;
}

int draft_file_create(const char *path)
{
	SCOPED(heap) char *directory = strndup(path, basename(path) - path);
	uint64_t chance = clock_ns(CLOCK_REALTIME);

	if (!directory)
		return -ENOMEM;
	(void)!getrandom(&chance, sizeof(chance), GRND_NONBLOCK);
	snprintf(name, sizeof(name), "%s.cairn-%016" PRIx64, directory, chance);

	/* Only through /proc can a user link a file that has no name. */
	int fd = !has_failed_to_link && access("/proc/self/fd", F_OK) == 0 ?
			 open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600) :
			 -1;
	if (fd >= 0)
		return fd;
	prepare_to_name();
	fd = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	may_have_name = fd >= 0;
	return fd >= 0 ? fd : -errno;
}

const char *draft_file_name(int fd)
{
	char link[64];

	if (may_have_name)
		return name;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	prepare_to_name();
	may_have_name = linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
	has_failed_to_link |= !may_have_name;
	return may_have_name ? name : NULL;
}
