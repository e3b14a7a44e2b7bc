#include "commands/shared/advice.h"

#include "base/prefix.h"
#include "commands/shared/verdicts.h"
#include "daemon/pipeline/advice/runtime_remedies.h"
#include "daemon/pipeline/advice/stack_remedies.h"

enum {
	MIN_SELF_PERCENT = 1,
	MIN_STACKS_PERCENT = 5,
};

/* The mark's name without its prefix and closing bracket. */
static void reason_of(const struct profile *profile, const struct shortfall *item,
		      char out[CAUSE_TEXT_SIZE])
{
	uint32_t frame = profile_location(profile, item->location)->frame;
	const char *reason = after_prefix(
		profile_string(profile, profile_frame(profile, frame)->name), INCOMPLETE_PREFIX);

	snprintf(out, CAUSE_TEXT_SIZE, "%.*s", reason[0] ? (int)strlen(reason) - 1 : 0, reason);
}

/* Frames of JIT code have their runtime's path, but only its own frames have its build ID. */
static const char *build_id_of(const struct profile *profile, const struct shortfall *item)
{
	uint32_t id = profile_location(profile, item->location)->build_id;

	for (size_t i = 0; !id && i < profile->locations.count; i++)
		if (profile->locations.items[i].binary == item->binary)
			id = profile->locations.items[i].build_id;
	return profile_string(profile, id);
}

/* Returns NULL unless this host has the same build at the same path. */
static struct binary *open_on_host(const struct shortfalls *shortfalls,
				   const struct shortfall *item, const char *path)
{
	struct file_request request = { .kind = FILE_DEBUG_OF_USER, .path = path };
	int fd = shortfalls->host && path[0] ? target_open(shortfalls->host, &request) : -1;
	SCOPED(elf_file) struct elf_file *file = NULL;
	char id[BUILD_ID_TEXT_SIZE];

	if (fd < 0 || elf_file_open(fd, &file, NULL) < 0 || !file->build_id.size ||
	    strcmp(build_id_format(&file->build_id, id), build_id_of(shortfalls->profile, item)) !=
		    0)
		return NULL;
	return binary_new(MOVE(file), (struct debug_files){ 0 });
}

/* How the process was started is not known any more, so flags of runtimes come with a condition. */
static void reconstruct_remedy(const struct shortfalls *shortfalls, const struct shortfall *item,
			       struct remedy_text *out)
{
	const char *path =
		profile_string(shortfalls->profile, item->has_several_binaries ? 0 : item->binary);
	SCOPED(binary) struct binary *binary = open_on_host(shortfalls, item, path);
	struct binary_facts facts = binary ? binary_facts_of(binary) : (struct binary_facts){ 0 };
	struct runtime_facts runtime = { .runtime = runtime_of_path(path) };
	char reason[CAUSE_TEXT_SIZE];

	if (binary && runtime.runtime)
		runtime.version = runtime_read_version(runtime.runtime, binary->file);
	if (item->kind == SHORTFALL_INCOMPLETE) {
		reason_of(shortfalls->profile, item, reason);
		if (cause_of_reason(reason) == CAUSE_JIT_FRAME)
			remedy_for_jit_stacks(&runtime, out);
		else
			remedy_for_stack(cause_of_reason(reason), &facts, false,
					 &shortfalls->setting, out);
	} else if (item->kind == SHORTFALL_UNNAMED_JIT) {
		remedy_for_jit_names(&runtime, &shortfalls->setting, out);
	} else if (item->kind == SHORTFALL_INTERPRETER && runtime.runtime) {
		if (runtime.runtime->names_interpreted_code)
			remedy_add(
				out,
				"cairn reads the script's functions only from a 64-bit CPython%s",
				shortfalls->setting.command == ADVISING_DAEMON ?
					", and older releases stored none" :
					"");
	} else if (strcmp(path, "[kernel]") == 0) {
		remedy_add(
			out,
			"that code was unloaded, or the kernel hid its addresses; see cairn check");
	} else {
		facts.package.is_unowned = !package_may_hold(path);
		if (binary)
			binary_facts_find_package(
				&facts, binary->file, path,
				&(struct package_search){ shortfalls->host,
							  .route = ROUTE_HOST_ROOT,
							  .deadline_ns = UINT64_MAX });
		remedy_for_symbols(&facts, path, &shortfalls->setting, out);
	}
}

const char *advice_remedy(const struct shortfalls *shortfalls, const struct shortfall *item,
			  struct remedy_text *buffer)
{
	if (item->remedy)
		return profile_string(shortfalls->profile, item->remedy);
	buffer->text[0] = '\0';
	reconstruct_remedy(shortfalls, item, buffer);
	return buffer->text;
}

void advice_write_cause(double percent, const char *reason, const char *remedy, FILE *stream)
{
	fprintf(stream, "%5.1f%% incomplete, %s: %s\n", percent, reason, remedy);
}

/* A mark is never the innermost frame, so the list has them in the order of their stacks. */
void advice_write_incomplete(const struct shortfalls *shortfalls, FILE *stream)
{
	for (size_t i = 0, logged = 0; i < shortfalls->list.count; i++) {
		const struct shortfall *item = &shortfalls->list.items[i];
		struct remedy_text buffer;
		char reason[CAUSE_TEXT_SIZE];

		if (item->kind != SHORTFALL_INCOMPLETE || !item->stacks ||
		    logged++ >= MAX_LOGGED_SHORTFALLS)
			continue;
		reason_of(shortfalls->profile, item, reason);
		advice_write_cause(honest_percent(item->stacks, shortfalls->total.of[COLUMN_COUNT]),
				   reason, advice_remedy(shortfalls, item, &buffer), stream);
	}
}

static bool is_in_many_stacks(const struct shortfalls *shortfalls, const struct shortfall *item)
{
	return item->stacks && honest_percent(item->stacks, shortfalls->total.of[COLUMN_COUNT]) >=
				       MIN_STACKS_PERCENT;
}

void advice_write_unnamed(const struct shortfalls *shortfalls, FILE *stream)
{
	enum profile_column shown = shortfalls->profile->measure.shown;
	size_t logged[SHORTFALL_NONE] = { 0 };

	for (size_t i = 0; i < shortfalls->list.count; i++) {
		const struct shortfall *item = &shortfalls->list.items[i];
		double percent = honest_percent(item->self.of[shown], shortfalls->total.of[shown]);
		/* A runtime's flag is easy to add, so it is named however little it hides. */
		bool is_jit = item->kind == SHORTFALL_UNNAMED_JIT;
		bool matters = percent >= MIN_SELF_PERCENT || is_in_many_stacks(shortfalls, item) ||
			       (is_jit && item->stacks);
		struct remedy_text buffer;

		if (!shortfall_is_unnamed(item) || !matters ||
		    logged[item->kind]++ >= MAX_LOGGED_SHORTFALLS)
			continue;
		if (percent > 0)
			fprintf(stream, "%5.1f%% of self time is in", percent);
		else
			fputs("       some callers are", stream);
		fprintf(stream, " unnamed %sframes in %s: %s\n", is_jit ? "JIT " : "",
			profile_string(shortfalls->profile, item->binary),
			advice_remedy(shortfalls, item, &buffer));
	}
}

/*
 * Whether the script's functions are in the profile, read from the interpreter or named by its map.
 * Nor is a line needed for a launcher, if the library that it loads has a remedy.
 */
static bool needs_no_advice(const struct shortfalls *shortfalls,
			    const struct shortfall *interpreter)
{
	const struct named_runtime *runtime =
		runtime_of_path(profile_string(shortfalls->profile, interpreter->binary));
	uint64_t named_stacks = 0;

	for (size_t i = 0; i < shortfalls->list.count; i++) {
		const struct shortfall *item = &shortfalls->list.items[i];
		const char *path = profile_string(shortfalls->profile, item->binary);

		if (item->kind == SHORTFALL_LANGUAGE && item->binary == interpreter->binary)
			return true;
		if (!runtime || shortfall_is_unnamed(item) || runtime_of_path(path) != runtime)
			continue;
		if (!interpreter->remedy && (item->kind == SHORTFALL_LANGUAGE ||
					     (item->kind == SHORTFALL_INTERPRETER && item->remedy)))
			return true;
		named_stacks += item->kind == SHORTFALL_NAMED_JIT ? item->stacks : 0;
	}
	return runtime && runtime->is_interpreter && named_stacks > interpreter->stacks / 2;
}

bool advice_on_interpreter(const struct shortfalls *shortfalls, struct remedy_text *out)
{
	for (size_t i = 0; i < shortfalls->list.count; i++) {
		const struct shortfall *item = &shortfalls->list.items[i];

		if (item->kind != SHORTFALL_INTERPRETER || !is_in_many_stacks(shortfalls, item) ||
		    needs_no_advice(shortfalls, item))
			continue;

		const char *path = profile_string(shortfalls->profile, item->binary);
		const struct named_runtime *runtime = runtime_of_path(path);
		struct remedy_text buffer;
		const char *remedy = advice_remedy(shortfalls, item, &buffer);
		if (runtime && !runtime->is_interpreter)
			remedy_add(out, "%s: %s", runtime->name, remedy);
		else
			remedy_add(out, "%s is an interpreter: its stacks show C frames%s%s",
				   runtime ? runtime->name : basename(path), remedy[0] ? "; " : "",
				   remedy);
		return true;
	}
	return false;
}

bool advice_on_estimates(const struct shortfalls *shortfalls, struct remedy_text *out)
{
	double percent = honest_percent(shortfalls->estimated, shortfalls->total.of[COLUMN_COUNT]);

	if (!shortfalls->estimated || percent < MIN_STACKS_PERCENT)
		return false;
	remedy_add(
		out,
		"%.1f%% of samples are in compiled Java code between safepoints, where the innermost line and inlined calls are estimates; they are coarse unless the JVM runs with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
		percent);
	return true;
}
