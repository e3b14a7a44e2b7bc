/* The input is a process's arguments and environment, and also every file about packages. */
#include <sys/mman.h>

#include "base/whole_io.h"
#include "daemon/host/package_data.h"
#include "daemon/host/runtime_flags.h"
#include "daemon/pipeline/advice/binary_remedies.h"
#include "tests/fuzz/fuzz.h"

enum {
	MAX_OPENINGS = 100 /* Each name in the input leads to the whole input again. */
};

struct root {
	int fd;
	const char *database; /* The only one that it has. */
	unsigned openings;
};

static int open_input(void *context, const struct file_request *request)
{
	struct root *root = context;
	bool is_there =
		strstr(request->path, root->database) || strstr(request->path, "os-release");

	return is_there && root->openings++ < MAX_OPENINGS ? dup(root->fd) : -1;
}

static void find_package(int fd, const char *database)
{
	struct target_access access = { .open = open_input,
					.context = &(struct root){ fd, database, 0 } };
	struct package_search search = { &access, .deadline_ns = UINT64_MAX };
	struct binary_facts facts = { .names_debug_file = true,
				      .package = package_find(&search, "/usr/bin/a") };
	struct remedy_text remedy = { 0 };

	assert(!strpbrk(facts.package.name, " \n;$`'\"/"));
	remedy_for_symbols(&facts, "/usr/bin/a",
			   &(struct advice_setting){ .command = ADVISING_RECORD }, &remedy);
	assert(remedy.text[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(fd) int fd = memfd_create("input", 0);
	SCOPED(heap) char *arguments = calloc(1, size + 1);
	SCOPED(heap) char *environment = calloc(1, size + 1);

	assert(write_whole(fd, data, size) == 0);
	assert(pread_whole(fd, arguments, size, 0) == 0 &&
	       pread_whole(fd, environment, size, 0) == 0);
	runtime_flags_find(arguments, size, environment, size);
	find_package(fd, DPKG_LISTS);
	find_package(fd, PACMAN_LISTS);
	find_package(fd, APK_LIST);
	return 0;
}
