#include "daemon/pipeline/stack_builder.h"

#include <errno.h>

#include "bpf/heap.h"
#include "unwinders/arch.h"

#define ANNOUNCE_AGAIN_NS NS_PER_SECOND

static void keep_only_leaf(struct stack_builder *builder, const struct sample_view *view,
			   struct process_code *code)
{
	uint64_t pc = view->snapshot.registers.values[view->snapshot.arch->pc];

	builder->unwound.frames[0] =
		(struct unwind_frame){ .runtime_addr = pc, .region = process_code_find(code, pc) };
	builder->unwound.count = 1;
}

static enum cause unwind_sample(struct stack_builder *builder, const struct sample_view *view,
				struct process_code *code)
{
	struct unwound_stack *unwound = &builder->unwound;

	/* perf does not tell ARM-mode code from Thumb. */
	if (view->snapshot.is_bare && view->snapshot.arch->mode_bit) {
		keep_only_leaf(builder, view, code);
		return CAUSE_32_BIT;
	}

	struct code_map map = { process_code_find, .context = code };
	script_frames_begin(&builder->language.script, view, code, &map);

	enum cause of_java =
		java_frames_unwind(&builder->java, &view->snapshot, &map, code, unwound);
	builder->stage.expander = java_frames_rewriter(&builder->java);
	jit_bridge_mend(view, code, unwound, &builder->language.bridged);
	for (size_t i = 0; i + 1 < unwound->count; i++)
		builder->tally->counts.steps[unwound->frames[i].rule.method]++;
	if (code->met_refused_binary)
		return CAUSE_MEMORY_CEILING;
	if (unwound->stop == STOP_NONE || of_java != CAUSE_NONE ||
	    script_frames_explain_stop(unwound))
		return of_java;

	if (code->met_doubtful_mapping)
		return CAUSE_MAPPINGS_LOST;

	/* If some mappings are unknown, a return address outside all code may still be right. */
	if (code->missed_dropped_mapping) {
		code->process->missed_dropped_mapping = true;
		return builder->tracker->max_mappings ? CAUSE_MEMORY_CEILING : CAUSE_MANY_MAPPINGS;
	}

	bool is_partial = code->process->is_partial;
	if (unwound->frames[0].region && !(is_partial && unwound->stop == STOP_BAD_RETURN_ADDRESS))
		return cause_of_stop(unwound, view);

	uint64_t gap_end_ns = builder->tracker->gap_end_ns;
	return code->time_ns <= gap_end_ns || (is_partial && gap_end_ns) ? CAUSE_MAPPINGS_LOST :
									   CAUSE_UNKNOWN_CODE;
}

/* For the callers of `last`, or of nothing if that is NULL. Returns false if there is no room. */
static bool add_mark(struct stack_builder *builder, enum cause cause,
		     const struct process_code *code, const struct unwind_frame *last,
		     struct built_stack *out)
{
	struct namer *namer = builder->namer;
	uint32_t location = last ? namer_locate(namer, code, last) : 0;

	if (last && !location)
		return false;

	uint32_t path = last ? profile_location(&namer->profile, location)->binary : 0;
	uint32_t subject = path;
	if (cause_names_runtime(cause))
		subject = profile_add_string(
			&namer->profile, builder->language.interpreter.image->build.runtime->name);
	out->verdict = VERDICT_INCOMPLETE;
	out->cause = cause;
	out->mark = tally_mark(builder->tally, &namer->locations, cause, subject,
			       advisor_for_stack(&namer->advisor, cause, code, last, path));
	return out->mark;
}

bool stack_builder_add_mark(struct stack_builder *builder, enum cause cause,
			    struct built_stack *out)
{
	out->stack = add_mark(builder, cause, NULL, NULL, out) ?
			     profile_add_stack(&builder->namer->profile, 0, out->mark) :
			     0;
	return out->stack;
}

/* Returns why the interpreter's frames need a mark, if they do. */
static enum cause plan_language_frames(struct stack_builder *builder,
				       const struct sample_view *view, struct process_code *code)
{
	const struct target_access *access = code->images->access;
	struct language_frames *language = &builder->language;
	struct process *process = code->process;
	enum cause cause = language_frames_plan(language, view, code, &builder->unwound);

	if (language->is_spliced)
		builder->stage.rewriter = language_frames_rewriter(language);
	/* Samples from before the capture was told are no reason to tell it again. */
	if (language->interpreter.image && !language->was_read &&
	    (!process->announced_ns || code->time_ns > process->announced_ns + ANNOUNCE_AGAIN_NS)) {
		access->announce_runtime(access->context, &process->task,
					 language->interpreter.code_address);
		process->announced_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return cause;
}

/* A probe sits on the way out, which may be in some helper that the called function jumped to. */
static void put_leaf_at_entry(struct unwind_frame *leaf, const struct sample_heap *event,
			      struct process_code *code)
{
	const struct code_region *region = event ? process_code_find(code, event->function) : NULL;

	if (region) {
		leaf->runtime_addr = event->function;
		leaf->region = region;
	}
}

/* With a cause, it takes only the leaf. */
static bool add_user_frames(struct stack_builder *builder, const struct sample_view *view,
			    struct process *process, enum cause cause, struct built_stack *out)
{
	struct process_code code = { &builder->namer->images, process,
				     .time_ns = view->sample->time_ns };
	const struct unwound_stack *unwound = &builder->unwound;

	builder->stage.rewriter = builder->rewriter;
	builder->stage.expander = (struct frame_rewriter){ 0 };
	builder->language.script.image = NULL;
	if (cause == CAUSE_NONE) {
		cause = unwind_sample(builder, view, &code);

		enum cause of_language = builder->reads_runtimes ?
						 plan_language_frames(builder, view, &code) :
						 CAUSE_NONE;
		cause = cause != CAUSE_NONE ? cause : of_language;
	} else {
		keep_only_leaf(builder, view, &code);
	}
	put_leaf_at_entry(builder->unwound.frames, view->sections[SECTION_HEAP].payload, &code);
	/* An unwinder that lacked a table may have guessed, or blamed the binary. */
	if (code.ran_out_of_memory || errno == ENOMEM) {
		if (code.suspect)
			code.suspect->is_starved = true;
		errno = ENOMEM;
		return false;
	}

	out->verdict = unwound->verdict;
	const struct unwind_frame *last = &unwound->frames[unwound->count - 1];
	/* A frame of the JVM or of V8 has no name by its address. */
	bool has_name = last->rule.method != METHOD_HOTSPOT && last->rule.method != METHOD_V8;
	if (cause != CAUSE_NONE && !add_mark(builder, cause, &code, has_name ? last : NULL, out))
		return false;
	if (!frame_stage_run(&builder->stage, (struct native_stack){ view, &code, unwound,
								     out->mark, unwound->count }))
		return false;
	out->stack = recent_stacks_add(&builder->recent, &builder->stage, view->sample->task.tid);
	return out->stack;
}

/* Returns why the sample can have no user frames, if that needs a mark. */
static enum cause cause_of_no_frames(const struct sample *sample, const struct process *process,
				     struct stack_cut cut)
{
	if (cut.drops_kernel)
		return cut.cause;
	if (sample->flags & SAMPLE_REGISTERS_UNSAVED)
		return CAUSE_REGISTERS_UNSAVED;
	if (sample->flags & SAMPLE_KERNEL_STACK_CUT)
		return CAUSE_KERNEL_STACK_CUT;
	if (!(sample->flags & SAMPLE_HAS_USER_STACK))
		return CAUSE_NONE;
	if (cut.cause != CAUSE_NONE && !cut.keeps_leaf)
		return cut.cause;
	if (process->needs_reading)
		return process->is_slow_to_read ? CAUSE_MANY_MAPPINGS : CAUSE_MEMORY_CEILING;
	return CAUSE_NONE;
}

bool stack_builder_add(struct stack_builder *builder, const struct sample_view *view,
		       struct process *process, struct stack_cut cut, struct built_stack *out)
{
	const struct sample *sample = view->sample;
	struct profile *profile = &builder->namer->profile;
	enum cause cause = cause_of_no_frames(sample, process, cut);

	*out = (struct built_stack){ .verdict = VERDICT_EXACT };
	if (sample->flags & SAMPLE_IS_REMAINDER) {
		out->stack = profile_add_stack(
			profile, 0,
			locations_mark(&builder->namer->locations, "[between samples]"));
		return out->stack;
	}
	if (cause != CAUSE_NONE) {
		if (!stack_builder_add_mark(builder, cause, out))
			return false;
	} else if ((sample->flags & SAMPLE_HAS_USER_STACK) &&
		   !add_user_frames(builder, view, process, cut.cause, out)) {
		return false;
	}
	if (cut.drops_kernel || !view->sections[SECTION_KERNEL_STACK].size)
		return true;

	out->stack = kernel_names_add_frames(&builder->kernel, out->stack, view);
	return out->stack;
}
