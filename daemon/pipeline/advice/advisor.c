#include "daemon/pipeline/advice/advisor.h"

#include "daemon/pipeline/advice/runtime_remedies.h"
#include "daemon/pipeline/advice/stack_remedies.h"

#define KERNEL_PATH "[kernel]"

enum {
	MAX_ANSWERS = 4096,
	COST_FACTOR = 500,
};

#define MAX_BURST_NS NS_PER_SECOND
#define MIN_TIME_LEFT_NS (10 * NS_PER_MS)

/* The causes of incomplete stacks are questions too, and come first. */
enum question {
	QUESTION_SYMBOLS = CAUSE_COUNT,
	QUESTION_JIT_NAMES,
	QUESTION_INTERPRETER,
	QUESTION_KEEPS_FRAME_POINTER = 1 << 8, /* Added to a cause. */
};

void advisor_forget(struct advisor *advisor)
{
	hash_map_deinit(&advisor->answers);
	free(MOVE(advisor->dpkg_names));
}

static uint64_t key_of(unsigned question, uint64_t subject)
{
	return hash_u64(subject) + question;
}

static uint64_t subject_of_process(const struct process *process)
{
	return hash_u64(process->task.ids.start_ns) ^ process->task.ids.pid;
}

static bool recall(const struct advisor *advisor, uint64_t key, uint32_t *answer)
{
	uintptr_t number = hash_map_get(&advisor->answers, key).number;

	*answer = number - 1;
	return number;
}

static uint32_t remember(struct advisor *advisor, uint64_t key, uint32_t answer)
{
	if (advisor->answers.count >= MAX_ANSWERS)
		advisor_forget(advisor);
	hash_map_put(&advisor->answers, (struct hash_slot){ key, .number = (uintptr_t)answer + 1 });
	return answer;
}

static uint32_t remember_remedy(struct advisor *advisor, uint64_t key,
				const struct remedy_text *remedy)
{
	return remember(advisor, key,
			profile_add_string(advisor->locations->profile, remedy->text));
}

/*
 * Reading packages and flags takes milliseconds, and a host can have ever-new binaries and
 * processes. So that gets one part in COST_FACTOR of the time, and up to MAX_BURST_NS at a stretch.
 * Past that, remedies are less specific.
 */
static uint64_t find_deadline(struct advisor *advisor)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (advisor->paid_until_ns < now_ns)
		advisor->paid_until_ns = now_ns;
	return now_ns + MAX_BURST_NS - (advisor->paid_until_ns - now_ns) / COST_FACTOR;
}

static void charge_time_since(struct advisor *advisor, uint64_t start_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t due_ns = advisor->paid_until_ns + (now_ns - start_ns) * COST_FACTOR;
	uint64_t latest_ns = now_ns + MAX_BURST_NS * COST_FACTOR;

	advisor->paid_until_ns = due_ns < latest_ns ? due_ns : latest_ns;
}

/* A launcher may have the same name as the library that does the work, which is far larger. */
static struct mapped_file *find_runtime_file(const struct process *process,
					     const struct named_runtime *runtime)
{
	struct mapped_file *found = NULL;

	for (size_t i = 0; i < process->space.count; i++) {
		struct mapped_file *file = address_space_at(&process->space, i)->file;

		if (file && (!found || file->end - file->start > found->end - found->start) &&
		    runtime_of_path(file->path) == runtime)
			found = file;
	}
	return found;
}

static bool has_map(const struct process_code *code)
{
	struct file_request request = { .kind = FILE_PERF_MAP, .task = code->process->task };
	SCOPED(fd) int fd = target_open(code->images->access, &request);

	return fd >= 0 || code->process->space.jitdump;
}

static struct runtime_version version_of(struct image *image, const struct named_runtime *runtime)
{
	if (image->runtime != runtime)
		image->runtime_version = runtime_read_version(runtime, image->binary->file);
	image->runtime = runtime;
	return image->runtime_version;
}

static struct runtime_facts find_runtime_facts(struct advisor *advisor,
					       const struct process_code *code, const char *path)
{
	const struct target_access *access = code->images->access;
	const struct task_ref *task = &code->process->task;
	struct runtime_facts facts = { runtime_of_path(path), .has_map = has_map(code) };
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	struct image *image;

	if (!facts.runtime || find_deadline(advisor) < start_ns + MIN_TIME_LEFT_NS)
		return facts;

	struct mapped_file *file = find_runtime_file(code->process, facts.runtime);
	if (file && images_open(code->images, task, file, &image) == 0) {
		facts.version = version_of(image, facts.runtime);
		facts.has_known_v8 = image->build.recipe.kind == RUNTIME_V8;
	}
	/* Reading them starts a process, so it is left out where they cannot change the remedy. */
	if (access->read_runtime_flags &&
	    (facts.runtime->stacks.flag || facts.runtime->older_option.flag ||
	     (!facts.has_map && facts.version.names != PRESENCE_ABSENT)))
		facts.flags = access->read_runtime_flags(access->context, task);
	charge_time_since(advisor, start_ns);
	return facts;
}

/* For a question about the runtime at this path, in this process. */
static uint32_t advise_on_runtime(struct advisor *advisor, unsigned question,
				  const struct process_code *code, uint32_t path)
{
	int refusal = code->process->java_refusal;
	uint64_t key =
		key_of(question, subject_of_process(code->process) ^ hash_u64(path) ^ -refusal);
	uint32_t answer;

	if (recall(advisor, key, &answer))
		return answer;

	struct runtime_facts facts = find_runtime_facts(
		advisor, code, profile_string(advisor->locations->profile, path));
	struct remedy_text remedy = { 0 };
	if (remedy_for_unread_java(&facts, refusal, &advisor->setting, &remedy) ||
	    remedy_for_unread_javascript(&facts, &advisor->setting, &remedy))
		return remember_remedy(advisor, key, &remedy);
	if (question == QUESTION_JIT_NAMES)
		remedy_for_jit_names(&facts, &advisor->setting, &remedy);
	else
		remedy_for_jit_stacks(&facts, &remedy);
	return remember_remedy(advisor, key, &remedy);
}

static uint32_t advise_on_symbols(struct advisor *advisor, const struct process_code *code,
				  const struct image *image)
{
	uint64_t key = key_of(QUESTION_SYMBOLS, image->key);
	uint32_t answer;

	if (recall(advisor, key, &answer))
		return answer;

	struct binary_facts facts = binary_facts_in_headers(image->binary);
	struct remedy_text remedy = { 0 };
	struct package_search search = { code->images->access, code->process->task,
					 .deadline_ns = find_deadline(advisor),
					 .dpkg_names = &advisor->dpkg_names };
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	binary_facts_find_package_of_mapped(&facts, image->binary->file, image->path, search);
	charge_time_since(advisor, start_ns);
	/* Finding the language holds up sampling, and a package's remedy does not need it. */
	if (!remedy_by_package(&facts, image->path, &advisor->setting, &remedy)) {
		facts.language = language_of(image->binary->file);
		remedy_for_symbols(&facts, image->path, &advisor->setting, &remedy);
	}
	return remember_remedy(advisor, key, &remedy);
}

static uint32_t advise_on_interpreter(struct advisor *advisor, const struct process_code *code,
				      const struct image *image)
{
	bool is_read = advisor->setting.reads_runtimes && runtime_is_known(&image->build);
	/* Otherwise the remedy depends on the process's flags. */
	uint64_t key = key_of(QUESTION_INTERPRETER,
			      image->key ^ (is_read ? 0 : subject_of_process(code->process)));
	uint32_t answer;

	if (recall(advisor, key, &answer))
		return answer;

	struct runtime_facts facts = is_read ? (struct runtime_facts){ 0 } :
					       find_runtime_facts(advisor, code, image->path);
	struct remedy_text remedy = { 0 };
	remedy_for_interpreter(&image->build, &facts, &advisor->setting, &remedy);
	return remember_remedy(advisor, key, &remedy);
}

void advisor_see_location(struct advisor *advisor, const struct process_code *code,
			  const struct unwind_frame *frame, uint32_t location)
{
	struct profile *profile = advisor->locations->profile;
	uint32_t path = profile_location(profile, location)->binary, remedy = 0;
	enum name_gap gap = locations_gap(advisor->locations, location);
	const struct image *image = image_of_frame(frame);

	if (gap == NAME_NO_JIT_SYMBOL)
		remedy = advise_on_runtime(advisor, QUESTION_JIT_NAMES, code, path);
	else if (gap == NAME_NO_SYMBOL && image)
		remedy = advise_on_symbols(advisor, code, image);
	/* A V8 that is known but not read leaves JIT frames, and those have the remedy. */
	else if (gap == NAME_KNOWN && image && runtime_is_walked(&image->build) &&
		 image->build.recipe.kind != RUNTIME_V8)
		remedy = advise_on_interpreter(advisor, code, image);
	profile_location(profile, location)->remedy = remedy;
}

static const char *remedy_of_gap(const struct advisor *advisor, enum name_gap gap, const char *path)
{
	switch (gap) {
	case NAME_WRONG_DEBUG_FILE:
		return REMEDY_OTHER_BUILD;
	case NAME_UNREADABLE_FILE:
		return cause_remedy(CAUSE_UNREADABLE);
	case NAME_JIT_FILE_REFUSED:
		return "its perf map or jitdump was refused; it must be a regular file of the process's user, within the size limit, with no more names than cairn has memory for";
	case NAME_KERNEL_HIDDEN:
		return advisor->setting.hides_kernel_from_root ?
			       "the kernel hides its addresses; set the sysctl kernel.kptr_restrict to 1" :
			       "the kernel hides its addresses; cairn needs the capability CAP_SYSLOG, which root has";
	case NAME_NO_SYMBOL:
		return strcmp(path, KERNEL_PATH) == 0 ?
			       "that code was unloaded before it could be named" :
			       NULL;
	default:
		return NULL;
	}
}

void advisor_settle(struct advisor *advisor)
{
	struct profile *profile = advisor->locations->profile;

	for (uint32_t id = 1; id <= advisor->locations->gaps.count; id++) {
		enum name_gap gap = locations_gap(advisor->locations, id);
		struct profile_location *location = profile_location(profile, id);
		const char *remedy =
			gap == NAME_KNOWN || location->remedy ?
				NULL :
				remedy_of_gap(advisor, gap,
					      profile_string(profile, location->binary));

		if (remedy)
			location->remedy = profile_add_string(profile, remedy);
	}
}

uint32_t advisor_for_stack(struct advisor *advisor, enum cause cause,
			   const struct process_code *code, const struct unwind_frame *last,
			   uint32_t path)
{
	if (cause == CAUSE_JIT_FRAME)
		return advise_on_runtime(advisor, cause, code, path);

	const struct image *image = remedy_needs_binary(cause) ? image_of_frame(last) : NULL;
	bool keeps_frame_pointer = image && last->rule.kind == RULE_FROM_FP;
	uint64_t key = key_of(cause + (keeps_frame_pointer ? QUESTION_KEEPS_FRAME_POINTER : 0),
			      image ? image->key : 0);
	uint32_t answer;

	if (recall(advisor, key, &answer))
		return answer;

	struct binary_facts facts =
		image ? binary_facts_of(image->binary) : (struct binary_facts){ 0 };
	struct remedy_text remedy = { 0 };
	remedy_for_stack(cause, &facts, keeps_frame_pointer, &advisor->setting, &remedy);
	return remember_remedy(advisor, key, &remedy);
}
