#include "commands/shared/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/shared/draft_file.h"

enum {
	STREAM_BUFFER_BYTES = 64 << 10
};

static int cannot_write(const struct destination *destination, int number, struct error *err)
{
	const char *fix = "choose another place";

	if (number == EINTR)
		return error_set(err, -number,
				 "'%s' is cut short: cairn was told to stop, and nothing read it",
				 destination->name);
	if (number == ENOENT)
		fix = "create its directory, or choose another place";
	else if (number == ENOSPC || number == EDQUOT)
		fix = "free some space, or choose another place";
	if (destination->stream == stdout)
		return error_set(err, -number, "cannot write to standard output: %s",
				 strerror(number));
	return error_set(err, -number, "cannot write '%s': %s; %s", destination->name,
			 strerror(number), fix);
}

static int check_regular_file(struct destination *destination, bool exists)
{
	/* realpath follows a link only to a file that is there. */
	SCOPED(fd) int probe = open(destination->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	destination->path = probe < 0 ? NULL : realpath(destination->name, NULL);
	if (!destination->path)
		return errno;
	if (!exists)
		unlink(destination->path);

	SCOPED(fd) int fd = draft_file_create(destination->path);
	if (fd < 0)
		return -fd;

	int number = write(fd, "\n", 1) == 1 ? 0 : errno;
	draft_file_name(fd); /* If links are forbidden here, that must be known before the work. */
	draft_file_end();
	return number;
}

static bool is_standard_output(const struct stat *status)
{
	struct stat output;

	return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == status->st_dev &&
	       output.st_ino == status->st_ino;
}

/* Returns 0 or an errno. */
static int prepare(struct destination *destination)
{
	struct stat status;
	bool is_dash = strcmp(destination->name, "-") == 0;
	bool exists = !is_dash && stat(destination->name, &status) == 0;

	if (is_dash || (exists && is_standard_output(&status))) {
		int flags = fcntl(STDOUT_FILENO, F_GETFL);

		destination->stream = stdout;
		return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? EBADF : 0;
	}
	if (!exists && (errno != ENOENT || !destination->name[0]))
		return errno;
	if (!exists || S_ISREG(status.st_mode))
		return check_regular_file(destination, exists);

	destination->stream = fopen(destination->name, "ae");
	return destination->stream ? 0 : errno;
}

int destination_init(struct destination *destination, const char *name, const struct user *owner,
		     struct error *err)
{
	*destination = (struct destination){ .name = name, .owner = owner };

	int number = prepare(destination);
	return number ? cannot_write(destination, number, err) : 0;
}

void destination_deinit(struct destination *destination)
{
	if (destination->stream && destination->stream != stdout)
		fclose(destination->stream);
	free(destination->path);
	*destination = (struct destination){ 0 };
}

static int fill(const struct destination *destination, FILE *stream, content_writer *writer,
		void *context)
{
	int rc = writer(context, destination->number, stream);

	if (rc == 0 && (ferror(stream) || fflush(stream) != 0))
		return errno ? errno : EIO;
	return -rc;
}

/* Some file systems have no owners or modes, which is no reason to lose the result. */
static void set_ownership(const struct destination *destination, int fd)
{
	mode_t mask = umask(0);
	struct stat old = { .st_mode = 0666 & ~mask, .st_uid = -1, .st_gid = -1 };

	umask(mask);
	stat(destination->path, &old);
	fchmod(fd, old.st_mode & 0777);
	(void)!fchown(fd, destination->owner ? destination->owner->uid : old.st_uid,
		      destination->owner ? destination->owner->gid : old.st_gid);
}

static int fill_and_rename(const struct destination *destination, int fd, content_writer *writer,
			   void *context)
{
	char buffer[STREAM_BUFFER_BYTES];
	FILE *stream = fdopen(fd, "w");
	if (!stream) {
		close(fd);
		return ENOMEM;
	}

	setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
	int number = fill(destination, stream, writer, context);
	const char *temporary = number ? NULL : draft_file_name(fd);
	if (!temporary && !number)
		number = errno;
	set_ownership(destination, fd);
	if (fclose(stream) != 0 && !number)
		number = errno;
	if (number)
		return number;

	char old[PATH_MAX];
	snprintf(old, sizeof(old), "%s.old", destination->path);
	if (destination->keeps_old && rename(destination->path, old) != 0 && errno != ENOENT)
		return errno;
	return rename(temporary, destination->path) == 0 ? 0 : errno;
}

static int replace_file(const struct destination *destination, content_writer *writer,
			void *context)
{
	int fd = draft_file_create(destination->path);
	if (fd < 0)
		return -fd;

	int number = fill_and_rename(destination, fd, writer, context);
	draft_file_end();
	return number;
}

bool destination_write(struct destination *destination, content_writer *writer, void *context)
{
	int number = destination->stream ? fill(destination, destination->stream, writer, context) :
					   replace_file(destination, writer, context);
	struct error err;

	/* A reader such as head has had all that it wants. */
	if (number == EPIPE)
		return true;
	if (number) {
		cannot_write(destination, number, &err);
		log_line("%s", err.text);
	} else if (destination->path) {
		log_line("wrote %s", destination->name);
	}
	return !number;
}

int destinations_add(struct destinations *destinations, const char *name, const struct user *owner,
		     struct error *err)
{
	size_t index = destinations->list.count;
	if (!vector_push(&destinations->list, (struct destination){ 0 }))
		return error_no_memory(err);

	int rc = destination_init(&destinations->list.items[index], name, owner, err);
	destinations->list.items[index].number = index;
	return rc;
}

void destinations_deinit(struct destinations *destinations)
{
	for (size_t i = 0; i < destinations->list.count; i++)
		destination_deinit(&destinations->list.items[i]);
	vector_deinit(&destinations->list);
}

bool destinations_write_kind(struct destinations *destinations, enum destination_kind kind,
			     content_writer *writer, void *context)
{
	bool ok = true;

	for (size_t i = 0; i < destinations->list.count; i++)
		if (destination_kind(&destinations->list.items[i]) == kind)
			ok &= destination_write(&destinations->list.items[i], writer, context);
	return ok;
}

bool destinations_write(struct destinations *destinations, content_writer *writer, void *context)
{
	bool ok = true;

	if (destinations->delegate)
		destinations->delegate(destinations->delegator, writer, context);
	else
		for (enum destination_kind kind = 0; kind < DESTINATION_KIND_COUNT; kind++)
			ok &= destinations_write_kind(destinations, kind, writer, context);
	return ok;
}
