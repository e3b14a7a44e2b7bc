#include "output/format.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "output/folded.h"
#include "output/html/html.h"
#include "output/pprof/write.h"
#include "output/svg.h"
#include "output/table/json.h"
#include "output/table/text.h"
#include "output/zstd_stream.h"

static const struct format formats[] = {
	{ "folded", { ".folded" }, folded_write, .compares = true },
	{ "text",
	  { ".txt" },
	  table_write,
	  .compares = true,
	  .shows_source = true,
	  .is_table = true },
	{ "json",
	  { ".json" },
	  table_write_json,
	  .compares = true,
	  .shows_source = true,
	  .is_table = true },
	{ "html",
	  { ".html", ".htm" },
	  html_write,
	  NEEDS_LINES | NEEDS_TASKS | NEEDS_TICKS,
	  .compares = true,
	  .shows_source = true },
	{ "svg", { ".svg" }, svg_write, .compares = true },
	{ "pprof",
	  { ".pb.gz", ".pprof" },
	  pprof_write,
	  NEEDS_LINES | NEEDS_TASKS | NEEDS_TICKS,
	  .compares = false },
};

/* A file with such a name is taken for something else, so it must not get folded text unasked. */
static const char *const other_extensions[] = { ".gz",	".xz",	".bz2", ".zip",	 ".pb",
						".csv", ".png", ".jpg", ".jpeg", ".pdf" };

static bool ends_with(const char *path, size_t length, const char *ending)
{
	size_t ending_length = strlen(ending);

	return length >= ending_length &&
	       strncasecmp(path + length - ending_length, ending, ending_length) == 0;
}

static bool has_extension(const struct format *format, const char *path, size_t length)
{
	for (size_t i = 0; i < ARRAY_LEN(format->extensions) && format->extensions[i]; i++)
		if (ends_with(path, length, format->extensions[i]))
			return true;
	return false;
}

static size_t length_without_zst(const char *path)
{
	size_t length = strlen(path);

	return ends_with(path, length, ".zst") ? length - strlen(".zst") : length;
}

static bool has_other_extension(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(other_extensions); i++)
		if (ends_with(path, length_without_zst(path), other_extensions[i]))
			return true;
	return false;
}

bool path_overrules_format(const char *path, const char *name)
{
	/* A table holds no stacks, so one in a file that was meant for them loses the recording. */
	bool names_table = name && (strcmp(name, "text") == 0 || strcmp(name, "json") == 0);

	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (has_extension(&formats[i], path, length_without_zst(path)))
			/* Earlier releases gave a .json the format that was named, and still do. */
			return formats[i].write != table_write_json || names_table;
	return names_table && has_other_extension(path);
}

int encoding_choose(const char *path, const char *name, struct encoding *out, struct error *err)
{
	size_t length = length_without_zst(path);
	bool compressed = path[length] != '\0';

	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		if (name ? strcmp(name, formats[i].name) == 0 :
			   has_extension(&formats[i], path, length)) {
			*out = (struct encoding){ &formats[i], compressed };
			return 0;
		}
	}
	if (name)
		return error_set(err, -EINVAL,
				 "--format takes folded, text, json, html, svg or pprof, not '%s'",
				 name);

	if (has_other_extension(path))
		return error_set(
			err, -EINVAL,
			"cannot write the format of '%s'; end the name in .folded, .folded.zst, .txt, .json, .html, .svg or .pb.gz, or add --format folded",
			path);
	*out = (struct encoding){ &formats[0], compressed };
	return 0;
}

int encoding_write(const struct encoding *encoding, const struct report *report, FILE *stream)
{
	if (!encoding->compressed)
		return encoding->format->write(report, stream);

	FILE *compressing = zstd_stream_open(stream);
	if (!compressing)
		return -ENOMEM;
	return zstd_stream_close(compressing, encoding->format->write(report, compressing));
}
