/*
 * Usage: abuse ROLE. Plays one role for ever, in a directory that has the variants.
 * What a role holds at one time is a fixed count, so that only the profiler can grow.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"

#define NOVEL_DEPTH 4000
#include "tests/fixtures/novel_stacks.h"

enum {
	BROOD = 32,
	KEPT_PROGRAMS = 1000,
	KEPT_HUGE_PROGRAMS = 10,
	LOADED_LIBRARIES = 200,
	JIT_SLOTS = 4096,
	MAX_PERF_MAP_BYTES = 64 << 20,
	HELD_MAPPINGS = 60000,
	PAGE_BYTES = 4096,
	SERIAL_DIGITS = 12,
};

struct original {
	char bytes[4 << 20];
	size_t size;
	char *build_id;
	char *name;
};

static void read_original(const char *path, struct original *out)
{
	FILE *file = fopen(path, "r");
	if (!file)
		err(1, "%s", path);

	out->size = fread(out->bytes, 1, sizeof(out->bytes), file);
	fclose(file);
	/* rules.mk links it with this build ID. */
	out->build_id = memmem(out->bytes, out->size, "soak-build-id-000000", 20);
	out->name = memmem(out->bytes, out->size, "variant_000000000000", 20);
	if (!out->build_id || !out->name)
		errx(1, "%s has no build ID or name to change", path);
}

static void write_variant(struct original *original, unsigned long serial, const char *path)
{
	char digits[32];
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0755);

	snprintf(digits, sizeof(digits), "%0*lu", SERIAL_DIGITS, serial);
	memcpy(original->build_id + 20 - SERIAL_DIGITS, digits, SERIAL_DIGITS);
	memcpy(original->name + 20 - SERIAL_DIGITS, digits, SERIAL_DIGITS);
	if (fd < 0 || write(fd, original->bytes, original->size) != (ssize_t)original->size)
		err(1, "%s", path);
	close(fd);
}

/* Writes the variant as NAME-SERIAL, and removes the one from `kept` turns before. */
static const char *next_variant(struct original *original, const char *name, unsigned long serial,
				unsigned long kept)
{
	static char path[64];

	snprintf(path, sizeof(path), "./%s-%lu", name, serial - kept);
	unlink(path);
	snprintf(path, sizeof(path), "./%s-%lu", name, serial);
	write_variant(original, serial, path);
	return path;
}

/* With no program, the child exits at once. */
static void spawn(const char *program)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (pid == 0)
		_exit(program ? execl(program, program, NULL) : 0);
}

static void reap(void)
{
	for (int status; wait(&status) > 0;)
		if (status != 0)
			errx(1, "a child failed");
}

static void forks(void)
{
	for (;;) {
		for (int i = 0; i < BROOD; i++)
			spawn(i % 4 ? NULL : "/bin/true");
		reap();
	}
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void threads(void)
{
	for (pthread_t brood[BROOD];;) {
		for (int i = 0; i < BROOD; i++)
			if (pthread_create(&brood[i], NULL, do_nothing, NULL) != 0)
				errx(1, "cannot start a thread");
		for (int i = 0; i < BROOD; i++)
			pthread_join(brood[i], NULL);
	}
}

static void binaries(void)
{
	static struct original original;

	read_original("variant", &original);
	for (unsigned long serial = 0;; serial++) {
		const char *path = next_variant(&original, "program", serial, KEPT_PROGRAMS);
		spawn(path);
		reap();
	}
}

static void libraries(void)
{
	static struct original original;
	static void *loaded[LOADED_LIBRARIES];

	read_original("variant.so", &original);
	for (unsigned long serial = 0;; serial++) {
		void **library = &loaded[serial % LOADED_LIBRARIES];

		if (*library)
			dlclose(*library);
		const char *path = next_variant(&original, "library", serial, LOADED_LIBRARIES);
		*library = dlopen(path, RTLD_NOW);
		if (!*library)
			errx(1, "%s", dlerror());
		((void (*)(void))dlsym(*library, "variant_work"))();
	}
}

static void jit(void)
{
	/* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
	static char *slots[JIT_SLOTS];
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	if (!map)
		err(1, "%s", path);
	for (unsigned long serial = 0;; serial++) {
		char **slot = &slots[serial % JIT_SLOTS];

		if (*slot)
			munmap(*slot, PAGE_BYTES);
		*slot = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);
		if (*slot == MAP_FAILED)
			err(1, "mmap");

		char *function = memcpy(*slot + serial % 251 * 16, code, sizeof(code));
		mprotect(*slot, PAGE_BYTES, PROT_READ | PROT_EXEC);
		fprintf(map, "%lx %zx JS:*compiled_%lu /srv/application/modules/generated.js:%lu\n",
			(unsigned long)function, sizeof(code), serial, serial % 9973);
		fflush(map);
		if (ftell(map) > MAX_PERF_MAP_BYTES && !freopen(path, "w", map))
			err(1, "%s", path);
		((void (*)(long))function)(100000);
	}
}

static FRAME void descend(int pages)
{
	volatile char page[PAGE_BYTES];

	page[0] = 0;
	if (pages > 0)
		descend(pages - 1);
	else
		spin_ms(20);
	page[1] = page[0];
}

/* From half a megabyte to two: on both sides of the limit on what is copied. */
static void stacks(void)
{
	for (int turn = 0;; turn = (turn + 37) % 384)
		descend(128 + turn);
}

/* Each program has more DWARF than the profiler has memory. */
static void dwarf(void)
{
	static struct original original;

	read_original("variant-huge", &original);
	for (unsigned long serial = 0;; serial++) {
		const char *path = next_variant(&original, "huge", serial, KEPT_HUGE_PROGRAMS);
		for (int i = 0; i < 4; i++)
			spawn(path);
		reap();
		sleep(4);
	}
}

/* Replaces its mappings one by one. */
static void mappings(void)
{
	static void *held[HELD_MAPPINGS];
	int fd = open("variant", O_RDONLY);

	for (unsigned long serial = 0;; serial++) {
		void **mapping = &held[serial % HELD_MAPPINGS];

		if (*mapping)
			munmap(*mapping, PAGE_BYTES);
		*mapping = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
		if (*mapping == MAP_FAILED)
			err(1, "mmap");
		if (serial % 100 == 0)
			spin_ms(1);
	}
}

/* It fills the profile only now and then, or the history would be too large to judge. */
static void novel(void)
{
	for (;;) {
		for (int i = 0; i < 4; i++)
			if (fork() == 0) {
				srandom(getpid());
				spin_under_novel_stacks(300);
				_exit(0);
			}
		reap();
		sleep(290);
	}
}

static FRAME void bystander_inner(void)
{
	spin_ms(5);
}

static FRAME void bystander_outer(void)
{
	bystander_inner();
}

static FRAME void bystander(void)
{
	for (;;)
		bystander_outer();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} roles[] = { { "forks", forks },	{ "threads", threads },
		      { "binaries", binaries }, { "libraries", libraries },
		      { "jit", jit },		{ "stacks", stacks },
		      { "dwarf", dwarf },	{ "mappings", mappings },
		      { "novel", novel },	{ "bystander", bystander } };

	for (size_t i = 0; argc == 2 && i < ARRAY_LEN(roles); i++)
		if (strcmp(argv[1], roles[i].name) == 0)
			roles[i].play();
	errx(2,
	     "usage: abuse forks|threads|binaries|libraries|jit|stacks|dwarf|mappings|novel|bystander");
}
