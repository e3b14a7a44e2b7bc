#include "commands/top/saving.h"

#include <sys/stat.h>
#include <time.h>

#include "base/log.h"
#include "commands/shared/destination.h"

static const char *const endings[] = { ".pb.gz", ".html", ".svg", ".folded", ".txt", ".json" };

void saving_suggest_name(char out[PATH_MAX])
{
	time_t now = time(NULL);
	size_t length = strftime(out, PATH_MAX, "cairn-%Y%m%d-%H%M%S",
				 localtime_r(&now, &(struct tm){ 0 }));

	snprintf(out + length, PATH_MAX - length, "%s", endings[0]);
}

void saving_change_ending(char name[PATH_MAX])
{
	size_t length = strlen(name), stem_length = length, next = 0;

	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		size_t size = strlen(endings[i]);

		if (length >= size && strcmp(name + length - size, endings[i]) == 0) {
			stem_length = length - size;
			next = (i + 1) % ARRAY_LEN(endings);
		}
	}
	snprintf(name + stem_length, PATH_MAX - stem_length, "%s", endings[next]);
}

struct writing {
	const struct saving *saving;
	struct encoding encoding;
};

static int write_contents(void *context, unsigned number, FILE *stream)
{
	const struct writing *writing = context;

	(void)number;
	return viewer_write_file(writing->saving->viewer, writing->saving->viewing,
				 writing->encoding, stream);
}

enum saving_result saving_write(const struct saving *saving)
{
	struct writing writing = { .saving = saving };
	struct destination destination = { 0 };
	struct stat status;
	struct error err;
	bool exists = stat(saving->name, &status) == 0;

	/* Opening a pipe could block for good, and the screen has standard output. */
	if (strcmp(saving->name, "-") == 0 || (exists && !S_ISREG(status.st_mode))) {
		log_line("'%s' is not a regular file; choose another name", saving->name);
		return SAVING_FAILED;
	}
	if (saving->name[0] == '~') {
		log_line("no shell expands ~ here; type the directory's path");
		return SAVING_FAILED;
	}
	if (encoding_choose(saving->name, NULL, &writing.encoding, NULL) < 0) {
		log_line("that ending is of no format of cairn's; Tab offers those that are");
		return SAVING_FAILED;
	}
	if (exists && !saving->may_replace)
		return SAVING_WOULD_REPLACE;

	int rc = destination_init(&destination, saving->name, saving->owner, &err);
	if (rc < 0)
		log_line("%s", err.text);

	bool is_written = rc == 0 && destination_write(&destination, write_contents, &writing);
	destination_deinit(&destination);
	return is_written ? SAVING_DONE : SAVING_FAILED;
}
