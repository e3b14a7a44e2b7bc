/* The walk that stands in for openat2 must give what is wanted, and so must the kernel's own. */
#include "daemon/host/in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <seccomp.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "tests/unit/support/unit.h"

static const struct lookup {
	const char *name;
	const char *path;
	const char *found; /* From the root, with no link on the way. */
	int rc;
	int flags;
} lookups[] = {
	{ "a plain path", "/lib/file", .found = "lib/file" },
	{ "dots and doubled slashes", "lib/.//../lib/file", .found = "lib/file" },
	{ "the root", "/", .found = "." },
	{ "above the root", "/../../lib/file", .found = "lib/file" },
	{ "a file outside, by dots", "/../outside", .rc = -ENOENT },
	{ "a relative link", "/lib/near", .found = "lib/file" },
	{ "an absolute link", "/lib/absolute", .found = "lib/file" },
	{ "a link that climbs out", "/lib/climbing", .rc = -ENOENT },
	{ "a link to the host's file", "/lib/host", .rc = -ENOENT },
	{ "a linked directory", "/linked/file", .found = "lib/file" },
	{ "dots after a link", "/deep/../file", .found = "lib/file" },
	{ "the link itself", "/linked/near", .found = "lib/near", .flags = O_NOFOLLOW },
	{ "a link with a slash after it", "/linked/", .found = "lib", .flags = O_NOFOLLOW },
	{ "a loop", "/loop", .rc = -ELOOP },
	{ "a file as a directory", "/lib/file/", .rc = -ENOTDIR },
	{ "a FIFO, without blocking", "/fifo", .found = "fifo" },
	{ "no path", "", .rc = -ENOENT },
};

static char top[] = "/tmp/cairn-in-root-XXXXXX";

static bool make_tree(void)
{
	return mkdtemp(top) && chdir(top) == 0 && mknod("outside", S_IFREG | 0600, 0) == 0 &&
	       mkdir("root", 0700) == 0 && chdir("root") == 0 && mkdir("lib", 0700) == 0 &&
	       mkdir("lib/below", 0700) == 0 && mknod("lib/file", S_IFREG | 0600, 0) == 0 &&
	       mkfifo("fifo", 0600) == 0 && symlink("file", "lib/near") == 0 &&
	       symlink("/lib/file", "lib/absolute") == 0 &&
	       symlink("../../outside", "lib/climbing") == 0 &&
	       symlink("/etc/passwd", "lib/host") == 0 && symlink("lib", "linked") == 0 &&
	       symlink("lib/below", "deep") == 0 && symlink("loop", "loop") == 0;
}

static void assert_finds(int (*find)(int, const char *, int), const struct lookup *want)
{
	SCOPED(fd) int root = open(".", O_PATH);
	SCOPED(fd) int handle = find(root, want->path, want->flags);
	struct stat found, wanted;

	assert_int_equal(handle < 0 ? handle : 0, want->rc);
	if (handle < 0)
		return;
	assert_int_equal(fstat(handle, &found), 0);
	assert_int_equal(lstat(want->found, &wanted), 0);
	assert_int_equal(found.st_ino, wanted.st_ino);
}

static void check_lookup(void **state)
{
	assert_finds(in_root_find, *state);
	assert_finds(in_root_walk, *state);
}

static void a_link_in_proc_leads_to_no_other_root(void **state)
{
	SCOPED(fd) int root = open("/proc", O_PATH);

	assert_true(in_root_find(root, "self/root/etc/passwd", 0) < 0);
	assert_true(in_root_walk(root, "self/root/etc/passwd", 0) < 0);
}

/* For the rest of the process. When it is called again, the newest filter's error is given. */
static bool make_openat2_fail(int error)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	bool is_loaded =
		filter &&
		seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), SCMP_SYS(openat2), 0) == 0 &&
		seccomp_load(filter) == 0;

	seccomp_release(filter);
	return is_loaded;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
	return remove(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_link_in_proc_leads_to_no_other_root) };
	int failed = make_tree() ? RUN_TABLE(lookups, check_lookup) + RUN_TESTS(tests) : 1;
	/* How openat2 fails on an old kernel, in a sandbox, and during a rename on the host. */
	static const int errors[] = { ENOSYS, EPERM, EAGAIN };

	for (size_t i = 0; i < ARRAY_LEN(errors); i++)
		failed += make_openat2_fail(errors[i]) ? RUN_TABLE(lookups, check_lookup) : 1;
	nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return failed;
}
