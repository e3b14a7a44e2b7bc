#include "commands/stack/stack_set.h"

#include <inttypes.h>
#include <limits.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "commands/stack/core_access.h"
#include "commands/stack/deep_stack.h"
#include "daemon/pipeline/causes.h"

#define OTHER_ABI_PREFIX "__ia32_sys_"

enum {
	MAX_FRAMES = 1 << 20, /* In all distinct stacks. */
	MAX_DESCRIPTORS = 512,
};

struct fault {
	char reason[CAUSE_TEXT_SIZE];
	const char *remedy;
};

bool stack_set_init(struct stack_set *set, const struct machine *machine,
		    const struct target_access *access, const struct stack_options *options)
{
	struct naming_options naming = { .inlines = true,
					 .lines = true,
					 .skips_runtimes = options->skips_runtimes,
					 .debug_directories = options->debug_directories,
					 .max_descriptors = MAX_DESCRIPTORS,
					 .max_cache_bytes = DEFAULT_CACHE_BYTES };

	*set = (struct stack_set){
		.stage = calloc(1, sizeof(*set->stage)),
		.language = options->skips_runtimes ? NULL : calloc(1, sizeof(*set->language)),
		.java = calloc(1, sizeof(*set->java)),
		.unwound = calloc(1, sizeof(*set->unwound)),
		.machine = machine,
		.time_ns = clock_ns(CLOCK_MONOTONIC),
		.keys.key_size = sizeof(struct stack_key),
	};
	namer_init(&set->namer, &naming, access);
	if (set->stage)
		set->stage->namer = &set->namer;
	if (set->language)
		language_frames_init(set->language, &set->namer, NULL);
	if (set->java)
		java_frames_init(set->java, &set->namer);
	return set->stage && set->java && set->unwound &&
	       (set->language || options->skips_runtimes);
}

static struct process_code code_of(struct stack_set *set)
{
	return (struct process_code){ &set->namer.images, &set->process, .time_ns = set->time_ns };
}

static bool read_elsewhere(void *context, uint64_t address, uint64_t *out)
{
	const struct stack_set *set = context;
	size_t size = set->machine->arch->word_size;

	*out = 0;
	return set->all_memory.read(set->all_memory.context, address, out, size) == size;
}

/* The kernel runs some threads for a process, such as io_uring's. They never leave it. */
static bool is_kernel_worker(const struct stack_set *set, const struct still_thread *thread)
{
	const __u64 *registers = thread->record.sample.registers;

	return thread->known_registers && !thread->has_crashed &&
	       !registers[set->machine->arch->sp] && !registers[set->machine->arch->pc];
}

static const struct code_region *find_code(void *context, uint64_t runtime_addr)
{
	struct stack_set *set = context;
	struct process_code code = code_of(set);
	const struct code_region *region = process_code_find(&code, runtime_addr);

	set->met_unknown_code |= !region;
	return region;
}

bool stack_set_unwind(struct stack_set *set, const struct still_thread *thread)
{
	struct unwound_stack *unwound = set->unwound;
	struct code_map map = { find_code, .context = set };
	struct snapshot *snapshot = &set->view.snapshot;

	images_trim(&set->namer.images);
	unwound->count = set->omitted_frames = 0;
	set->met_unknown_code = false;
	set->language_cause = set->java_cause = CAUSE_NONE;
	set->stage->rewriter = set->stage->expander = (struct frame_rewriter){ 0 };
	if (is_kernel_worker(set, thread))
		return true;
	if (!thread->known_registers ||
	    !sample_view_init(&set->view, &thread->record, record_size(&thread->record)))
		return false;

	snapshot->arch = set->machine->arch;
	snapshot->registers.known = thread->known_registers;
	snapshot->may_have_jumped_astray = true;
	snapshot->read_elsewhere = set->all_memory.read ? read_elsewhere : NULL;
	snapshot->elsewhere = set;

	struct process_code code = code_of(set);
	if (set->language)
		script_frames_begin(&set->language->script, &set->view, &code, &map);
	set->java_cause = java_frames_unwind(set->java, snapshot, &map, &code, unwound);
	set->stage->expander = java_frames_rewriter(set->java);
	if (unwound->stop == STOP_TOO_DEEP && !set->stage->expander.rewrite && !map.runtime.step)
		set->omitted_frames = deep_stack_finish(snapshot, &map, &set->deep_steps, unwound);
	if (set->language) {
		jit_bridge_mend(&set->view, &code, unwound, &set->language->bridged);
		set->language_cause =
			language_frames_plan(set->language, &set->view, &code, unwound);
		set->stage->rewriter = language_frames_rewriter(set->language);
	}

	/* Only a register leads from a Go thread's own stack to its goroutine. */
	for (size_t i = 0; i < unwound->count; i++)
		if (unwound->frames[i].rule.method == METHOD_GO)
			return false;
	if (set->java_cause == CAUSE_JAVA_VIRTUAL_THREAD)
		return true;
	/* The frames of an interpreter that is known may have lacked only the thread pointer. */
	return unwound->verdict == VERDICT_EXACT &&
	       !(set->language_cause == CAUSE_LANGUAGE_UNREAD && set->copies_language_frames);
}

static struct fault fault_of_pause(const struct still_thread *thread)
{
	if (thread->pause_error == EPERM)
		return (struct fault){ "the thread could not be paused for its registers",
				       "detach the debugger or tracer that holds it" };
	if (thread->pause_error == ESRCH || thread->state == 'Z' || thread->state == 'X')
		return (struct fault){ "the thread has exited", "nothing needs doing" };
	if (thread->pause_error == ETIMEDOUT)
		return (struct fault){ "the thread or its memory did not answer in time",
				       "look for a thread that is stuck in the kernel" };
	if (thread->state == 'D')
		return (struct fault){
			"most registers are out of reach in uninterruptible sleep",
			"they need BPF: run cairn as root, where cairn check says that it works"
		};

	struct fault fault = { .remedy = "try again" };
	snprintf(fault.reason, sizeof(fault.reason), "the thread could not be paused: %s",
		 strerror(thread->pause_error));
	return fault;
}

/* Uses the words of `cairn record` for a cause, except where they would mislead here. */
static struct fault fault_of_stop(struct stack_set *set, uint32_t binary)
{
	const struct unwound_stack *unwound = set->unwound;
	enum cause cause = cause_of_stop(unwound, &set->view);
	bool is_core = set->all_memory.read;
	struct process_code code = code_of(set);
	uint32_t remedy = advisor_for_stack(&set->namer.advisor, cause, &code,
					    &unwound->frames[unwound->count - 1], binary);
	const char *path = profile_string(&set->namer.profile, binary);
	struct fault fault = { .remedy = profile_string(&set->namer.profile, remedy) };

	cause_describe(cause, path, fault.reason);
	bool lost_its_file = set->is_cut_short && strcmp(path, CORE_UNLISTED_PATH) == 0;
	if (cause == CAUSE_UNREADABLE && !lost_its_file)
		fault.remedy =
			is_core ?
				"name the build that crashed with --exe, --sysroot or --debug-dir" :
				"it is broken, deleted or private; root can read the last two";
	else if (lost_its_file || (unwound->stop == STOP_NOT_CAPTURED && set->is_cut_short))
		fault = (struct fault){ "the core is cut short",
					"raise ulimit -c, or the limits in coredump.conf" };
	else if (!unwound->frames[unwound->count - 1].region)
		fault = (struct fault){ "the thread jumped to an address that holds no code",
					"look for an overwritten return address or pointer" };
	else if (cause == CAUSE_WRONG_UNWIND_DATA)
		fault = (struct fault){
			"the last frame has no valid return address",
			"the stack is corrupt, or that function's unwind data is wrong"
		};
	else if (unwound->stop == STOP_NOT_CAPTURED && is_core)
		fault = (struct fault){ "the callers are in memory that the core does not hold",
					"the stack is corrupt, or coredump_filter left it out" };
	return fault;
}

/* Each line is "[<0>] NAME+OFFSET/SIZE". */
static bool add_kernel_frames(struct stack_set *set, const char *text)
{
	for (const char *line = text; (line = strstr(line, "] ")) && strchr(line, '\n');
	     line = strchr(line, '\n')) {
		char name[KERNEL_NAME_SIZE];

		line += strlen("] ");
		/* Both ABIs share a call without arguments, and the kernel says ia32. */
		bool is_shared = strncmp(line, OTHER_ABI_PREFIX, strlen(OTHER_ABI_PREFIX)) == 0 &&
				 strstr(line, "SYSCALL_64");
		line += is_shared ? strlen(OTHER_ABI_PREFIX) : 0;
		snprintf(name, sizeof(name), "%s%.*s", is_shared ? "__x64_sys_" : "",
			 (int)strcspn(line, "+\n"), line);

		uint32_t location = locations_mark(&set->namer.locations, name);
		if (!location ||
		    !vector_push(&set->frames,
				 (struct stack_frame){ .location = location, .is_kernel = true }))
			return false;
	}
	return true;
}

static const char *method_of(const struct unwind_frame *frame)
{
	static const char *const names[METHOD_COUNT] = {
		[METHOD_FP] = "fp", [METHOD_DWARF] = "dwarf", [METHOD_SFRAME] = "sframe",
		[METHOD_GO] = "go", [METHOD_HOTSPOT] = "jvm", [METHOD_V8] = "v8"
	};

	if (!frame->region)
		return "call";
	return frame->rule.kind == RULE_SIGNAL_RETURN ? "signal" : names[frame->rule.method];
}

static bool add_user_frames(struct stack_set *set)
{
	struct frame_stage *stage = set->stage;
	struct process_code code = code_of(set);
	struct native_stack stack = { &set->view, &code, set->unwound,
				      .gap_depth = DEEP_INNER_FRAMES };

	if (set->omitted_frames) {
		char name[64];

		snprintf(name, sizeof(name), "[%zu frames omitted]", set->omitted_frames);
		stack.gap_mark = locations_mark(&set->namer.locations, name);
		if (!stack.gap_mark)
			return false;
	}
	if (!frame_stage_run(stage, stack))
		return false;
	for (size_t i = stage->count; i-- > 0;) {
		const struct unwind_frame *native = stage->frames[i].native;
		/* Of the frames that come from one native frame, only the outermost was unwound. */
		bool has_method = native && i > 0 && stage->frames[i - 1].native != native;
		struct stack_frame frame = { .pc = native ? native->pc : 0,
					     .location =
						     frame_stage_locate(stage, &stage->frames[i]),
					     .method = has_method ? method_of(native) : NULL,
					     .omitted = native ? 0 : set->omitted_frames };

		if (!frame.location || !vector_push(&set->frames, frame))
			return false;
	}
	return true;
}

static struct fault fault_of_language(const struct stack_set *set)
{
	enum cause cause = set->language_cause;
	struct fault fault = { .remedy = cause_remedy(cause) };

	cause_describe(cause, set->language->interpreter.image->build.runtime->name, fault.reason);
	if (cause == CAUSE_LANGUAGE_UNREAD)
		fault.remedy =
			"the interpreter's file or the thread's registers were out of reach; run cairn as root";
	else if (cause == CAUSE_LANGUAGE_BROKEN || cause == CAUSE_LANGUAGE_MISFIT)
		fault.remedy =
			"the thread was starting or ending a call, or else its memory is corrupt";
	else if (cause == CAUSE_LANGUAGE_UNNAMED)
		fault.remedy =
			"it was freed before cairn could read it, or a core does not hold it";
	return fault;
}

static void judge(struct stack_set *set, const struct still_thread *thread, struct stack_key *key)
{
	const struct unwound_stack *unwound = set->unwound;
	struct profile *profile = &set->namer.profile;
	bool has_all_registers = thread->known_registers == machine_all_registers(set->machine);
	struct fault fault;

	key->verdict = unwound->count ? unwound->verdict : VERDICT_INCOMPLETE;
	if (is_kernel_worker(set, thread))
		key->verdict = VERDICT_EXACT;
	if (set->java_cause != CAUSE_NONE &&
	    (has_all_registers || set->java_cause != CAUSE_JAVA_NO_CALLER)) {
		key->verdict = VERDICT_INCOMPLETE;
		fault.remedy = cause_remedy(set->java_cause);
		cause_describe(set->java_cause, "", fault.reason);
	} else if (key->verdict != VERDICT_INCOMPLETE ||
		   (has_all_registers && unwound->count && script_frames_explain_stop(unwound))) {
		if (set->language_cause == CAUSE_NONE)
			return;
		key->verdict = VERDICT_INCOMPLETE;
		fault = fault_of_language(set);
	} else if (!unwound->count || !has_all_registers) {
		fault = fault_of_pause(thread);
	} else {
		struct process_code code = code_of(set);
		uint32_t last =
			namer_locate(&set->namer, &code, &unwound->frames[unwound->count - 1]);

		fault = fault_of_stop(set, last ? profile_location(profile, last)->binary : 0);
	}
	/* The remedy may be one of the profile's strings, which move when one is added. */
	key->remedy = profile_add_string(profile, fault.remedy);
	key->reason = profile_add_string(profile, fault.reason);
}

json_t *json_inert_string(const char *text)
{
	char inert[PATH_MAX];

	text_copy_inert(inert, sizeof(inert), text);
	return json_string(inert);
}

static const char *state_name(char state)
{
	switch (state) {
	case 'R':
		return "running";
	case 'D':
		return "uninterruptible";
	case 'T':
	case 't':
		return "stopped";
	case 'Z':
	case 'X':
		return "exited";
	default:
		return "sleeping";
	}
}

static json_t *describe_thread(const struct still_thread *thread)
{
	if (!thread->state)
		return json_pack("{sI}", "tid", (json_int_t)thread->tid);
	return json_pack("{sI so ss sI}", "tid", (json_int_t)thread->tid, "name",
			 json_inert_string(thread->name), "state", state_name(thread->state),
			 "paused_ns", (json_int_t)thread->paused_ns);
}

int stack_set_add(struct stack_set *set, const struct still_thread *thread, struct error *err)
{
	size_t first = set->frames.count;
	struct stack_key key = { .is_apart = thread->has_crashed };

	if (!add_kernel_frames(set, thread->kernel_stack) || !add_user_frames(set))
		return error_no_memory(err);
	judge(set, thread, &key);
	for (size_t i = set->frames.count; i-- > first;) {
		key.stack = profile_add_stack(&set->namer.profile, key.stack,
					      set->frames.items[i].location);
		if (!key.stack)
			return error_no_memory(err);
	}

	uint32_t number = intern_add(&set->keys, &key);
	if (number <= set->groups.count)
		set->frames.count = first;
	else if (!vector_push(&set->groups, (struct stack_group){ json_array(), first,
								  set->frames.count - first }))
		return error_no_memory(err);
	if (!number ||
	    json_array_append_new(set->groups.items[number - 1].threads, describe_thread(thread)))
		return error_no_memory(err);
	if (set->frames.count > MAX_FRAMES)
		return error_set(err, -E2BIG, "its distinct stacks have more than %d frames in all",
				 MAX_FRAMES);
	return 0;
}

static const char *string_or_null(const struct profile *profile, uint32_t id)
{
	return *profile_string(profile, id) ? profile_string(profile, id) : NULL;
}

static bool is_estimated_mark(const struct profile *profile,
			      const struct profile_location *location)
{
	const struct profile_frame *frame = profile_frame(profile, location->frame);

	return frame->kind == FRAME_MARK &&
	       strcmp(profile_string(profile, frame->name), ESTIMATED_MARK) == 0;
}

/* Appends the calls that are inlined there, the innermost first, and then the function itself. */
static bool describe_frame(const struct profile *profile, const struct stack_frame *from,
			   json_t *out)
{
	static const char *const kinds[FRAME_KIND_COUNT] = {
		[FRAME_NATIVE] = "native",     [FRAME_INLINED] = "inlined",
		[FRAME_KERNEL] = "kernel",     [FRAME_JIT] = "jit",
		[FRAME_MARK] = "unknown",      [FRAME_LANGUAGE] = "language",
		[FRAME_ESTIMATE] = "language",
	};
	const struct profile_location *location = profile_location(profile, from->location);
	const char *binary = string_or_null(profile, location->binary);
	char address[32];

	if (from->omitted) {
		uint32_t name = profile_frame(profile, location->frame)->name;
		json_t *gap = json_pack("{ss ss sI}", "function", profile_string(profile, name),
					"kind", "omitted", "count", (json_int_t)from->omitted);

		return json_array_append_new(out, gap) == 0;
	}
	if (is_estimated_mark(profile, location))
		return json_array_append_new(out, json_pack("{ss ss}", "function", ESTIMATED_MARK,
							    "kind", "mark")) == 0;
	if (binary && strcmp(binary, CORE_VDSO_PATH) == 0)
		binary = basename(binary);
	snprintf(address, sizeof(address), "0x%" PRIx64, from->pc);
	for (uint32_t id = location->frame; id; id = profile_frame(profile, id)->outer) {
		const struct profile_frame *frame = profile_frame(profile, id);
		json_t *item =
			json_pack("{ss ss ss* ss* ss* ss* so* so* ss*}", "function",
				  profile_string(profile, frame->name), "kind",
				  kinds[from->is_kernel ? FRAME_KERNEL : frame->kind], "address",
				  from->is_kernel ? NULL : address, "binary", binary, "build_id",
				  string_or_null(profile, location->build_id), "file",
				  string_or_null(profile, frame->file), "line",
				  frame->line ? json_integer(frame->line) : NULL, "estimated",
				  frame->kind == FRAME_ESTIMATE ? json_true() : NULL, "method",
				  frame->outer ? NULL : from->method);

		if (json_array_append_new(out, item) != 0)
			return false;
	}
	return true;
}

static json_t *describe_group(const struct stack_set *set, size_t index)
{
	static const char *const verdicts[VERDICT_COUNT] = {
		[VERDICT_EXACT] = "exact",
		[VERDICT_FRAME_POINTER] = "frame_pointer",
		[VERDICT_INCOMPLETE] = "incomplete",
	};
	const struct profile *profile = &set->namer.profile;
	const struct stack_group *group = &set->groups.items[index];
	const struct stack_key *key = intern_key(&set->keys, index + 1);
	json_auto_t *frames = json_array();

	for (size_t i = 0; i < group->frame_count; i++)
		if (!describe_frame(profile, &set->frames.items[group->first_frame + i], frames))
			return NULL;
	return json_pack("{sO ss ss* ss* sO}", "threads", group->threads, "verdict",
			 verdicts[key->verdict], "reason", string_or_null(profile, key->reason),
			 "remedy", string_or_null(profile, key->remedy), "frames", frames);
}

static bool log_if_unknown_runtime(void *pointer, void *context)
{
	const struct runtime_build *build = &((const struct image *)pointer)->build;

	(void)context;
	if (build->runtime && !runtime_is_known(build))
		log_line(
			"this build of %s%s%s is not known, so its stacks stay native; cairn reads %s",
			build->runtime->name, build->version[0] ? " " : "", build->version,
			build->runtime->known_versions);
	return false;
}

json_t *stack_set_describe(struct stack_set *set)
{
	json_auto_t *stacks = json_array();

	if (set->language)
		hash_map_sweep(&set->namer.images.by_key, log_if_unknown_runtime, NULL);
	images_settle(&set->namer.images);
	for (size_t i = 0; i < set->groups.count; i++)
		if (json_array_append_new(stacks, describe_group(set, i)) != 0)
			return NULL;
	return json_incref(stacks);
}
