#include "commands/shared/advice.h"

#include "base/prefix.h"
#include "commands/shared/verdicts.h"
#include "daemon/pipeline/advice/binary_remedies.h"
#include "daemon/pipeline/advice/runtime_remedies.h"
#include "daemon/pipeline/advice/stack_remedies.h"

#define NAMES_AFTERWARDS "those frames can be named afterwards, by their build ID: "

enum {
	MIN_SELF_PERCENT = 1,
	MIN_STACKS_PERCENT = 5,
	SUBJECT_SIZE = 1100, /* A profile's longest string, and a few words. */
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
	} else if (shortfalls->setting.command == ADVISING_REPORT && facts.has_symbol_table) {
		remedy_add(out, "that binary has symbols, which the profile's maker did not read");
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

/* `amount` is in the profile's shown column. */
static double percent_of(const struct shortfalls *shortfalls, uint64_t amount)
{
	return honest_percent(amount, shortfalls->total.of[shortfalls->profile->measure.shown]);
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
		advice_write_cause(percent_of(shortfalls, item->stacks), reason,
				   advice_remedy(shortfalls, item, &buffer), stream);
	}
}

static bool is_in_many_stacks(const struct shortfalls *shortfalls, const struct shortfall *item)
{
	return item->stacks && percent_of(shortfalls, item->stacks) >= MIN_STACKS_PERCENT;
}

static double self_percent(const struct shortfalls *shortfalls, const struct shortfall *item)
{
	return percent_of(shortfalls, item->self.of[shortfalls->profile->measure.shown]);
}

static bool is_worth_naming(const struct shortfalls *shortfalls, const struct shortfall *item)
{
	/* A runtime's flag is easy to add, so it is named however little it hides. */
	return shortfall_is_unnamed(item) &&
	       (self_percent(shortfalls, item) >= MIN_SELF_PERCENT ||
		is_in_many_stacks(shortfalls, item) ||
		(item->kind == SHORTFALL_UNNAMED_JIT && item->stacks));
}

/* The part of a line of advice that says which frames it is about. */
static void format_subject(enum shortfall_kind kind, const char *path, char out[SUBJECT_SIZE])
{
	snprintf(out, SUBJECT_SIZE,
		 " unnamed %sframes in %s: ", kind == SHORTFALL_UNNAMED_JIT ? "JIT " : "", path);
}

/* Returns the first comment that has the text, from that text on; or NULL. */
static const char *find_comment(const struct profile *profile, const char *text)
{
	const char *found = NULL;

	for (size_t i = 0; !found && i < profile->comments.count; i++)
		found = strstr(profile_string(profile, profile->comments.items[i]), text);
	return found;
}

static void write_names_afterwards(const struct shortfalls *shortfalls, FILE *stream)
{
	const struct advice_setting *setting = &shortfalls->setting;

	if (setting->command == ADVISING_RECORD)
		fputs(NAMES_AFTERWARDS
		      "keep the profile as a .pb.gz, and give it to cairn report with --debug-dir DIR or --debuginfod\n",
		      stream);
	else if (!setting->has_debug_directory && !setting->downloads &&
		 !find_comment(shortfalls->profile, NAMES_AFTERWARDS))
		fputs(NAMES_AFTERWARDS
		      "add --debug-dir DIR (/usr/lib/debug for an installed package) or --debuginfod\n",
		      stream);
}

/* Returns the remedy. A file's own comment is not repeated: its writer knew more of the host. */
static const char *write_item(const struct shortfalls *shortfalls, const struct shortfall *item,
			      struct remedy_text *buffer, FILE *stream)
{
	const char *path = profile_string(shortfalls->profile, item->binary);
	double percent = self_percent(shortfalls, item);
	char subject[SUBJECT_SIZE];

	format_subject(item->kind, path, subject);

	const char *comment = find_comment(shortfalls->profile, subject);
	if (comment)
		return comment + strlen(subject);

	const char *remedy = advice_remedy(shortfalls, item, buffer);
	if (percent > 0)
		fprintf(stream, "%5.1f%% of self time is in%s%s\n", percent, subject, remedy);
	else
		fprintf(stream, "       some callers are%s%s\n", subject, remedy);
	return remedy;
}

void advice_write_unnamed(const struct shortfalls *shortfalls, FILE *stream)
{
	size_t logged[SHORTFALL_NONE] = { 0 };
	bool can_be_named = false;

	for (size_t i = 0; i < shortfalls->list.count; i++) {
		const struct shortfall *item = &shortfalls->list.items[i];
		bool has_build_id = item->kind == SHORTFALL_UNNAMED &&
				    profile_location(shortfalls->profile, item->location)->build_id;
		struct remedy_text buffer;

		/* Of a file's other frames, too little is known to advise on them. */
		if ((shortfalls->setting.command == ADVISING_REPORT && !has_build_id) ||
		    !is_worth_naming(shortfalls, item) ||
		    logged[item->kind]++ >= MAX_LOGGED_SHORTFALLS)
			continue;

		const char *remedy = write_item(shortfalls, item, &buffer, stream);
		can_be_named |= has_build_id && remedy_awaits_debug_file(remedy);
	}
	if (can_be_named)
		write_names_afterwards(shortfalls, stream);
}

void advice_drop_comments_on(struct profile *profile, const char *path)
{
	char subject[SUBJECT_SIZE], not_found[SUBJECT_SIZE];
	size_t kept = 0;

	format_subject(SHORTFALL_UNNAMED, path, subject);
	snprintf(not_found, sizeof(not_found), NO_DEBUG_FILE_FOR "%s ", path);
	for (size_t i = 0; i < profile->comments.count; i++) {
		const char *comment = profile_string(profile, profile->comments.items[i]);

		if (!strstr(comment, subject) && !strstr(comment, not_found) &&
		    !strstr(comment, NAMES_AFTERWARDS))
			profile->comments.items[kept++] = profile->comments.items[i];
	}
	profile->comments.count = kept;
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
	double percent = percent_of(shortfalls, shortfalls->estimated);

	if (!shortfalls->estimated || percent < MIN_STACKS_PERCENT)
		return false;
	remedy_add(
		out,
		"%.1f%% of samples are in compiled Java code between safepoints, where the innermost line and inlined calls are estimates; they are coarse unless the JVM runs with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
		percent);
	return true;
}

void advice_write_all(const struct shortfalls *shortfalls, FILE *stream)
{
	struct remedy_text interpreter = { 0 }, estimates = { 0 };

	advice_write_incomplete(shortfalls, stream);
	advice_write_unnamed(shortfalls, stream);
	if (advice_on_interpreter(shortfalls, &interpreter))
		fprintf(stream, "%s\n", interpreter.text);
	if (advice_on_estimates(shortfalls, &estimates))
		fprintf(stream, "%s\n", estimates.text);
}
