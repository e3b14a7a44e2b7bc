#include "daemon/host/proc_maps.h"

#include <errno.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

static uint64_t read_field(struct cursor *cur, unsigned base, const char *separator)
{
	uint64_t value = cursor_digits(cur, base);

	cursor_expect(cur, separator);
	return value;
}

bool proc_maps_parse_line(const char *line, struct mapping_report *out)
{
	struct cursor cur = cursor_over(line, strlen(line));
	struct mapping_report mapping = { .start = read_field(&cur, 16, "-") };

	mapping.end = read_field(&cur, 16, " ");
	const uint8_t *permissions = cursor_bytes(&cur, strlen("rwxp "));
	mapping.file_offset = read_field(&cur, 16, " ");
	unsigned major = read_field(&cur, 16, ":");
	mapping.identity.device = makedev(major, read_field(&cur, 16, " "));
	mapping.identity.inode = cursor_digits(&cur, 10);
	cursor_skip_blanks(&cur);
	if (cur.failed || !permissions || mapping.start >= mapping.end)
		return false;

	mapping.is_executable = permissions[2] == 'x';
	mapping.path = line + cur.offset;
	*out = mapping;
	return true;
}

bool proc_maps_find(const struct target_access *access, const struct task_ref *task,
		    uint64_t runtime_addr, char **line, struct mapping_report *out)
{
	struct file_request request = { .kind = FILE_MAPS, .task = *task };
	SCOPED(stream) FILE *maps = target_open_stream(access, &request);
	size_t capacity = 0;

	while (maps && getline(line, &capacity, maps) > 0) {
		(*line)[strcspn(*line, "\n")] = '\0';
		if (proc_maps_parse_line(*line, out) && runtime_addr < out->end)
			return runtime_addr >= out->start;
	}
	return false;
}

int proc_maps_open_file(const struct target_access *access, const struct task_ref *task,
			const struct mapping_report *mapping)
{
	struct file_request request = { .kind = FILE_MAPPED,
					.task = *task,
					.start = mapping->start,
					.end = mapping->end,
					.identity = mapping->identity,
					.path = mapping->path };
	int fd = -ENOENT;

	/* Without privileges, the first is closed. */
	for (; fd < 0 && request.route <= ROUTE_EXECUTABLE; request.route++)
		fd = target_open(access, &request);
	return fd;
}
