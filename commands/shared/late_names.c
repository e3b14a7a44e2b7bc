#include "commands/shared/late_names.h"

#include "base/error.h"
#include "commands/shared/advice.h"
#include "commands/shared/unnamed_frames.h"
#include "daemon/host/proc_access.h"
#include "daemon/pipeline/advice/binary_remedies.h"

enum {
	MAX_LOGGED_BUILDS = 8 /* Of those that were found, and again of those that were not. */
};

struct late_naming {
	const struct debug_sources *sources;
	const struct target_access *access;
	FILE *account;
	size_t found_builds, missing_builds;
};

static const struct {
	const char *reason;
	const char *remedy;
} failures[LATE_OUTCOME_COUNT] = {
	[LATE_NO_SYMBOL] = { "in no symbol", REMEDY_LEFT_OUT_OF_SYMBOLS },
	[LATE_SEVERAL_FUNCTIONS] = { "in one of several functions",
				     "the stored address can stand for several functions; record again with the debug file at hand" },
	[LATE_NEEDS_BINARY] = { "not certain without the binary itself",
				"its debug file alone cannot tell which function the stored address stands for; put the binary itself in a --debug-dir too" },
};

static bool set_remedy(const struct unnamed_frame *frame, const char *remedy)
{
	uint32_t string = profile_add_string(frame->profile, remedy);

	profile_location(frame->profile, frame->location)->remedy = string;
	return string;
}

static bool set_frames(const struct unnamed_frame *frame, const struct source_frames *source)
{
	struct profile *profile = frame->profile;
	uint32_t id = 0;

	for (size_t i = 0; i < source->count; i++) {
		const struct source_frame *from = &source->frames[i];
		struct profile_frame named = { .name = profile_add_string(profile, from->function),
					       .line = from->line,
					       .kind = i ? FRAME_INLINED : FRAME_NATIVE,
					       .outer = id,
					       .start_line = from->start_line };

		named.file = from->file ? profile_add_string(profile, from->file) : 0;
		id = profile_add_frame(profile, named);
		if (!id)
			return false;
	}
	profile_location(profile, frame->location)->frame = id;
	profile_location(profile, frame->location)->remedy = 0;
	return true;
}

static void write_found(struct late_naming *naming, const char *path, const char *origin,
			const size_t outcomes[LATE_OUTCOME_COUNT])
{
	size_t all = 0;

	if (naming->found_builds++ >= MAX_LOGGED_BUILDS)
		return;
	for (size_t i = 0; i < LATE_OUTCOME_COUNT; i++)
		all += outcomes[i];
	fprintf(naming->account, "named %zu of %zu address%s in %s, from %s", outcomes[LATE_NAMED],
		all, all == 1 ? "" : "es", path, origin);
	for (size_t i = LATE_NAMED + 1; i < LATE_OUTCOME_COUNT; i++)
		if (outcomes[i])
			fprintf(naming->account, "; %zu %s %s", outcomes[i],
				outcomes[i] == 1 ? "is" : "are", failures[i].reason);
	fputc('\n', naming->account);
}

static void write_missing(struct late_naming *naming, const char *path, const struct build_id *id,
			  bool refused_stranger)
{
	char text[BUILD_ID_TEXT_SIZE];

	if (naming->missing_builds++ < MAX_LOGGED_BUILDS)
		fprintf(naming->account, NO_DEBUG_FILE_FOR "%s with build ID %s%s%s\n", path,
			build_id_format(id, text),
			naming->sources->downloads ? ", here or through DEBUGINFOD_URLS" : "",
			refused_stranger ? "; the one that was found is from another build" : "");
}

static bool name_frames(struct unnamed_build *build, struct binary *binary,
			size_t outcomes[LATE_OUTCOME_COUNT])
{
	SCOPED(late_namer) struct late_namer *namer = late_namer_new(binary);

	if (!namer)
		return false;
	unnamed_build_locate(build, binary->file, namer);
	for (size_t i = 0; i < build->count; i++) {
		const struct unnamed_frame *frame = &build->frames[i];
		const struct source_frames *source = NULL;
		enum late_outcome outcome = frame->failure;

		if (outcome == LATE_NAMED)
			outcome = late_namer_find(namer, frame->address, frame->precision, &source);
		outcomes[outcome]++;
		if (outcome == LATE_NAMED ? !set_frames(frame, source) :
					    !set_remedy(frame, failures[outcome].remedy))
			return false;
		if (i == 0 || frame->profile != frame[-1].profile)
			advice_drop_comments_on(frame->profile, unnamed_frame_path(frame));
	}
	return true;
}

static bool name_build(struct late_naming *naming, struct unnamed_build *build)
{
	SCOPED(found_build) struct found_build found = { 0 };
	size_t outcomes[LATE_OUTCOME_COUNT] = { 0 };
	char path[PATH_MAX];

	/* Naming adds strings to the profile, which moves them. */
	snprintf(path, sizeof(path), "%s", unnamed_frame_path(build->frames));
	debug_sources_find(naming->sources, naming->access, &build->id, path, &found);
	/* Another tool may have left unnamed even what a stripped binary exports. */
	if (found.binary && (found.has_symbols || unnamed_build_is_foreign(build))) {
		if (!name_frames(build, found.binary, outcomes))
			return false;
		if (found.has_symbols || outcomes[LATE_NAMED])
			write_found(naming, path, found.origin, outcomes);
	}
	if (found.has_symbols)
		return true;
	write_missing(naming, path, &build->id, found.refused_stranger);
	for (size_t i = 0; found.refused_stranger && !outcomes[LATE_NAMED] && i < build->count; i++)
		if (!set_remedy(&build->frames[i], REMEDY_OTHER_BUILD))
			return false;
	return true;
}

static void write_without_ids(const struct late_input *input, size_t frames, FILE *account)
{
	if (input->format == INPUT_FOLDED)
		fprintf(account,
			"warning: %s is folded text, which has no build IDs, so no frame in it can be named; record or query to a .pb.gz, and give that\n",
			input->name);
	else if (input->format == INPUT_PERF_SCRIPT)
		fprintf(account,
			"warning: %s is from perf script, which prints no build IDs, so no frame in it can be named; give perf the debug file with perf buildid-cache --add FILE, and run perf script again\n",
			input->name);
	else if (frames)
		fprintf(account,
			"%zu address%s in %s cannot be named: no build ID was stored, since the binary has none, could not be read, or the tool left it out\n",
			frames, frames == 1 ? "" : "es", input->name);
}

static void write_totals(const struct late_naming *naming)
{
	if (naming->found_builds > MAX_LOGGED_BUILDS)
		fprintf(naming->account, "found the debug files of %zu more binaries\n",
			naming->found_builds - MAX_LOGGED_BUILDS);
	if (naming->missing_builds > MAX_LOGGED_BUILDS)
		fprintf(naming->account, "found none for %zu more binaries\n",
			naming->missing_builds - MAX_LOGGED_BUILDS);
	if (ftell(naming->account) == 0)
		fputs("no frame needed a debug file\n", naming->account);
}

static bool name_all(struct late_naming *naming, const struct late_input *inputs, size_t count)
{
	SCOPED(unnamed_frames) struct unnamed_frames unnamed = { 0 };
	struct unnamed_build build = { 0 };

	for (const struct late_input *input = inputs; input < inputs + count; input++) {
		size_t without_ids = 0;

		if (!unnamed_frames_add(&unnamed, input->profile, input->format, &without_ids))
			return false;
		write_without_ids(input, without_ids, naming->account);
	}
	while (unnamed_frames_next_build(&unnamed, &build))
		if (!name_build(naming, &build))
			return false;
	write_totals(naming);
	return true;
}

int late_names_apply(const struct debug_sources *sources, const struct target_access *access,
		     const struct late_input *inputs, size_t count, char **account,
		     struct error *err)
{
	struct proc_access own;
	size_t size;

	*account = NULL;
	if (!debug_sources_are_given(sources))
		return 0;
	if (!access) {
		proc_access_init(&own, debug_sources_downloader(sources));
		access = &own.access;
	}

	struct late_naming naming = { sources, access, .account = open_memstream(account, &size) };
	if (!naming.account)
		return error_no_memory(err);

	bool ok = name_all(&naming, inputs, count);
	return fclose(naming.account) == 0 && ok ? 0 : error_no_memory(err);
}
