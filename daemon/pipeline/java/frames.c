#include "daemon/pipeline/java/frames.h"

#include "daemon/pipeline/language/roles.h"
#include "runtimes/hotspot/hotspot.h"

enum {
	/* Divisors of `max_cache_bytes`. Each gives the limit on one of Java's caches. */
	SHARE_OF_JVMS = 2,
	SHARE_OF_PAGES = 4,
	SHARE_OF_PAGES_UNDER_CEILING = 16,

	MAX_WALKS = 3, /* Of one stack. Each finds blobs that have been freed. */
	MAX_PLUMBING_FRAMES = 8,
	LABEL_SIZE = 1024,
};

void java_frames_init(struct java_frames *java, struct namer *namer)
{
	const struct naming_options *options = &namer->images.options;
	bool is_wanted = !options->skips_runtimes && options->preference != PREFER_FP &&
			 namer->images.access->read_runtime;

	java->namer = namer;
	java->jvms = (struct jvms){ is_wanted ? namer->images.access : NULL, options->lines,
				    options->max_cache_bytes / SHARE_OF_JVMS,
				    .page_bytes = options->max_cache_bytes /
						  (options->has_memory_ceiling ?
							   SHARE_OF_PAGES_UNDER_CEILING :
							   SHARE_OF_PAGES) };
}

static void seek_jvm(struct java_frames *java, const struct unwound_stack *unwound)
{
	struct process_code *code = java->code;
	struct target_jvm *parent = jvms_find_parent(&java->jvms, code);

	java->has_sought_jvm = true;
	java->target = parent;
	if (!parent)
		java->target = jvms_find(&java->jvms, code,
					 interpreter_in_stack(unwound, &hotspot_runtime));
	if (java->target)
		jvm_stack_begin(&java->stack, &java->target->jvm,
				parent ? code->process->forked_ns : code->time_ns);
}

static bool step_generated(void *context, struct walk *walk, struct unwind_frame *frame,
			   enum unwind_stop *out)
{
	struct java_frames *java = context;

	if (!java->has_sought_jvm)
		seek_jvm(java, walk->out);
	return java->target && java->target->jvm.machine.arch == walk->snapshot->arch &&
	       jvm_stack_step(&java->stack, walk, frame, out);
}

/* A JVM that is starting has no generated frames yet, and it may not live long. */
static void notice_jvm(struct java_frames *java, const struct unwound_stack *unwound)
{
	if (java->code->process->has_sought_jvm)
		return;

	struct interpreter seen = interpreter_in_stack(unwound, &hotspot_runtime);
	if (seen.image && !jvms_find_parent(&java->jvms, java->code))
		jvms_find(&java->jvms, java->code, seen);
}

enum cause java_frames_unwind(struct java_frames *java, const struct snapshot *snapshot,
			      const struct code_map *map, struct process_code *code,
			      struct unwound_stack *out)
{
	static const enum cause causes[] = {
		[JVM_FAULT_NONE] = CAUSE_NONE,
		[JVM_FAULT_GONE] = CAUSE_JAVA_GONE,
		[JVM_FAULT_UNCOUNTED] = CAUSE_JAVA_UNCOUNTED,
		[JVM_FAULT_HELD_BACK] = CAUSE_JAVA_HELD_BACK,
		[JVM_FAULT_NO_CALLER] = CAUSE_JAVA_NO_CALLER,
		[JVM_FAULT_DEOPTIMIZING] = CAUSE_JAVA_DEOPTIMIZING,
		[JVM_FAULT_VIRTUAL_THREAD] = CAUSE_JAVA_VIRTUAL_THREAD,
	};
	struct code_map with_java = { map->find,
				      map->context,
				      { step_generated, .context = java } };
	enum unwind_preference preference = code->images->options.preference;

	java->target = NULL;
	if (!java->jvms.access || map->runtime.step) {
		unwind_stack(snapshot, map, preference, out);
		return CAUSE_NONE;
	}

	java->code = code;
	for (int walks = 0; walks < MAX_WALKS; walks++) {
		java->has_sought_jvm = false;
		unwind_stack(snapshot, &with_java, preference, out);
		if (!java->target || jvm_stack_confirm(&java->stack))
			break;
	}
	if (!java->target) {
		notice_jvm(java, out);
		return CAUSE_NONE;
	}
	jvm_stack_name(&java->stack, out);
	return out->stop == STOP_SWITCHING ? CAUSE_NONE : causes[java->stack.fault];
}

/* The JVM's binary stands as that of all its code. */
static uint32_t add_location(const struct java_frames *java, const struct process_code *code,
			     const char *name, struct profile_frame frame)
{
	const struct mapping *mapping =
		address_space_find(&code->process->space, java->target->code_address);

	frame.name = profile_add_string(&java->namer->profile, name);
	return locations_add_frame(&java->namer->locations,
				   mapping && mapping->file ? mapping->file->path : "", frame);
}

static uint32_t locate_call(struct java_frames *java, const struct process_code *code,
			    const struct java_call *call, bool is_estimate)
{
	const struct java_method *method = call->method;
	if (!method)
		return add_location(java, code, "[unknown]",
				    (struct profile_frame){ .kind = FRAME_LANGUAGE });

	uint32_t bci = java->jvms.wants_lines ? call->bci : 0;
	uint64_t key = hash_u64(method->key ^ java->target->code_address) + 2 * (uint64_t)bci +
		       is_estimate;
	struct recent_location *recent = &java->recent[hash_u64(key) % RECENT_JAVA_LOCATIONS];
	if (recent->key == key && recent->location)
		return recent->location;

	char name[LABEL_SIZE];
	snprintf(name, sizeof(name), "%s.%s", method->class->name, method->name);
	struct profile_frame frame = { .file = profile_add_string(&java->namer->profile,
								  method->class->file),
				       .line = java_method_line(method, call->bci),
				       .kind = is_estimate ? FRAME_ESTIMATE : FRAME_LANGUAGE };
	*recent = (struct recent_location){ key, add_location(java, code, name, frame) };
	return recent->location;
}

static void stage_methods(struct java_frames *java, struct frame_stage *stage,
			  const struct unwind_frame *native, struct jvm_frame *frame)
{
	const struct java_call *calls = jvm_frame_calls(frame);
	size_t count = jvm_frame_call_count(frame);
	bool has_mark =
		frame->site && frame->is_estimate && (count > 1 || frame->site->may_hide_callers);

	for (size_t i = count; i-- > 0;) {
		frame_stage_add(
			stage, native,
			locate_call(java, stage->input.code, &calls[i], frame->is_estimate));
		if (has_mark && i == count - 1)
			frame_stage_add(stage, native,
					locations_mark(&java->namer->locations, ESTIMATED_MARK));
	}
}

static uint32_t locate_stub(const struct java_frames *java, const struct process_code *code,
			    const char *stub_name)
{
	char name[LABEL_SIZE];

	snprintf(name, sizeof(name), "[stub: %s]", stub_name);
	return add_location(java, code, name, (struct profile_frame){ .kind = FRAME_NATIVE });
}

/* Whether the frame is one of those that do nothing but lead to a Java method. */
static bool is_plumbing(const struct java_frames *java, const struct unwound_stack *unwound,
			size_t index)
{
	size_t callee = index;

	while (callee > 0 && index - callee < MAX_PLUMBING_FRAMES &&
	       unwound->frames[callee].region == unwound->frames[index].region)
		callee--;
	if (unwound->frames[callee].rule.method != METHOD_HOTSPOT ||
	    java->stack.frames[callee].kind != JVM_FRAME_ENTRY)
		return false;

	const struct image *image = image_of_frame(&unwound->frames[index]);
	if (!image || image->build.runtime != &hotspot_runtime)
		return false;
	while (++callee <= index)
		if (role_of_frame(image, &unwound->frames[callee]) != ROLE_PLUMBING)
			return false;
	return true;
}

static void rewrite(void *context, struct frame_stage *stage, const struct unwind_frame *native)
{
	struct java_frames *java = context;
	const struct unwound_stack *unwound = stage->input.unwound;
	size_t index = native - unwound->frames;
	struct jvm_frame *frame = &java->stack.frames[index];

	if (native->rule.method != METHOD_HOTSPOT) {
		if (!is_plumbing(java, unwound, index))
			frame_stage_keep_native(stage, native);
	} else if (frame->kind == JVM_FRAME_JAVA) {
		stage_methods(java, stage, native, frame);
	} else if (frame->kind == JVM_FRAME_STUB) {
		frame_stage_add(stage, native,
				locate_stub(java, stage->input.code, frame->site->stub_name));
	} else if (frame->kind == JVM_FRAME_UNKNOWN) {
		frame_stage_add(
			stage, native,
			locate_call(java, stage->input.code, &(struct java_call){ 0 }, false));
	}
}

struct frame_rewriter java_frames_rewriter(struct java_frames *java)
{
	return java->target ? (struct frame_rewriter){ rewrite, java } :
			      (struct frame_rewriter){ 0 };
}

void java_frames_forget_locations(struct java_frames *java)
{
	/* An untouched page takes no memory. */
	if (java->jvms.pages)
		memset(java->recent, 0, sizeof(java->recent));
}
