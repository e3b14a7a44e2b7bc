#include "daemon/pipeline/javascript/frames.h"

#include "daemon/pipeline/language/roles.h"
#include "runtimes/v8/v8.h"

/* It goes from the leaf to the root, since what is shown of a frame depends on its callees. */
struct plan {
	struct script_frames *script;
	struct namer *namer;
	const struct process_code *code;
	struct function_source source;
	bool has_script_callee;
	bool has_real_callee; /* Anything but a builtin without a name. */
	bool follows_v8; /* The last frame was V8's, or plumbing that led to one. */
	bool follows_wasm;
	enum cause cause;
};

void script_frames_begin(struct script_frames *script, const struct sample_view *view,
			 struct process_code *code, struct code_map *map)
{
	struct section section = view->sections[SECTION_RUNTIME];
	struct section instructions = view->sections[SECTION_JIT_CODE];
	const struct sample_runtime *head = section.payload;
	struct image *image = head ? interpreter_at(code, head->code_address).image : NULL;

	script->image = NULL;
	if (!image || image->build.runtime != &v8_runtime || !image->table ||
	    head->recipe_id != image->build.recipe_id ||
	    code->images->options.preference == PREFER_FP)
		return;

	script->image = image;
	script->head = head;
	script->stack.recipe = &image->build.recipe;
	script->stack.entries = (const struct runtime_frame *)(head + 1);
	script->stack.entry_count = (section.size - sizeof(*head)) / sizeof(struct runtime_frame);
	script->stack.is_cut = head->ending != WALK_IS_WHOLE;
	script->stack.copied_code = cursor_over(instructions.payload, instructions.size);
	script->stack.copied_pc = head->copied_pc;
	script->stack.next_entry = 0;
	script->stack.is_on_wasm_stack = view->snapshot.on_fiber;
	map->runtime = (struct runtime_code){ v8_stack_step, &script->stack, image->table,
					      v8_builtins_of(&image->build.recipe) };
}

static void add(struct plan *plan, uint32_t location)
{
	struct script_frames *script = plan->script;

	if (script->location_count < MAX_STAGED_FRAMES)
		script->locations[script->location_count++] = location;
	else
		plan->cause = CAUSE_LANGUAGE_TOO_DEEP;
}

static void add_label(struct plan *plan, const char *label)
{
	struct profile_frame frame = { .name = profile_add_string(&plan->namer->profile, label),
				       .kind = FRAME_NATIVE };

	add(plan, locations_add_frame(&plan->namer->locations, plan->source.path, frame));
}

/* A process that writes a perf map has better names for WebAssembly and regular expressions. */
static bool add_name_from_map(struct plan *plan, const struct unwind_frame *native)
{
	uint32_t location = jit_location(&plan->namer->jit, plan->code->process,
					 native->runtime_addr, plan->code->time_ns);
	bool is_named = location && locations_gap(&plan->namer->locations, location) == NAME_KNOWN;

	if (is_named)
		add(plan, location);
	return is_named;
}

/* Adds the code at the PC, unless it is JavaScript. Returns whether the native frame names it. */
static bool add_code(struct plan *plan, const struct unwind_frame *native,
		     const struct v8_frame *frame, bool is_leaf)
{
	if (frame->class == V8_CLASS_REGEXP || frame->class == V8_CLASS_WASM) {
		bool is_wasm = frame->class == V8_CLASS_WASM;

		if (!add_name_from_map(plan, native) && !(is_wasm && plan->follows_wasm))
			add_label(plan, is_wasm ? "[wasm]" : "[regexp]");
		plan->follows_wasm = is_wasm;
		plan->has_real_callee = true;
		return false;
	}
	/* A builtin that has called something has only passed the call on. */
	if (frame->class != V8_CLASS_BUILTIN || !is_leaf)
		return frame->class == V8_CLASS_OTHER && is_leaf;

	enum frame_role role = role_of_frame(plan->script->image, native);
	if (role == ROLE_NAMELESS || role == ROLE_GENERATED)
		add_label(plan, "[builtin]");
	return role == ROLE_NATIVE;
}

static void add_place(struct plan *plan, struct place_query query)
{
	struct place_locations found;

	query.source = &plan->source;
	query.image = plan->script->image;
	query.instructions = v8_stack_code_at(&plan->script->stack, query.place);
	query.has_no_script_callee = !plan->has_script_callee;
	script_places_locate(&plan->script->places, &query, &found);
	for (size_t i = 0; i < found.count; i++) {
		if (i == found.count - 1 && (found.flags & PLACE_HAS_ESTIMATED_CALLS))
			add(plan, locations_mark(&plan->namer->locations, ESTIMATED_MARK));
		add(plan, found.items[i]);
	}
	if (found.flags & PLACE_IS_UNKNOWN)
		plan->cause = CAUSE_LANGUAGE_UNNAMED;
	/* Without its code, a frame may hide inlined calls between its function and its callee. */
	else if (!(found.flags & PLACE_IS_BUILTIN) &&
		 (query.is_estimate || (found.flags & PLACE_IS_GUESS)) && plan->has_script_callee)
		plan->cause = plan->cause ?: CAUSE_LANGUAGE_BROKEN;
	plan->has_script_callee |= !(found.flags & PLACE_IS_BUILTIN);
	plan->has_real_callee = true;
	plan->follows_wasm = false;
}

static void add_functions(struct plan *plan, const struct v8_frame *frame)
{
	struct v8_place frameless = frame->frameless;

	/*
	 * Code without a frame is shown if it is optimized, since only that knows its function. It
	 * is left out if the caller's place is unknown, as inlined calls may lie between the two.
	 */
	if (v8_place_is_optimized(frameless) && (frame->place.code || !frame->has_function))
		add_place(plan, (struct place_query){ .place = frameless });
	if (!frame->has_function)
		return;

	bool is_sure = frame->place.code ? !frame->place_is_doubtful :
					   frame->is_interpreted && plan->has_real_callee;
	add_place(plan, (struct place_query){ .place = frame->place,
					      .function = frame->function,
					      .bytecode_offset = frame->bytecode_offset,
					      .is_estimate = !is_sure });
}

/* In a stripped binary, a function that calls a builtin is taken for plumbing: only Invoke does. */
static bool is_plumbing(const struct plan *plan, const struct unwound_stack *unwound, size_t index)
{
	if (!plan->follows_v8)
		return false;

	enum frame_role role = role_of_frame(plan->script->image, &unwound->frames[index]);
	return role == ROLE_PLUMBING ||
	       (role == ROLE_NAMELESS && unwound->frames[index - 1].rule.method == METHOD_V8 &&
		plan->script->stack.frames[index - 1].class == V8_CLASS_BUILTIN);
}

enum cause script_frames_plan(struct script_frames *script, struct namer *namer,
			      const struct process_code *code, const struct unwound_stack *unwound)
{
	struct plan plan = { script, namer, code,
			     .source = { &code->process->task, script->head,
					 script->image->path } };

	script->location_count = 0;
	for (size_t i = 0; i < unwound->count; i++) {
		const struct unwind_frame *native = &unwound->frames[i];
		struct replacement *replacement = &script->replacements[i];
		size_t first = script->location_count;

		if (native->rule.method == METHOD_V8) {
			replacement->is_kept =
				add_code(&plan, native, &script->stack.frames[i], !i);
			add_functions(&plan, &script->stack.frames[i]);
			plan.follows_v8 = true;
		} else {
			plan.follows_v8 = is_plumbing(&plan, unwound, i);
			replacement->is_kept = !plan.follows_v8;
			plan.has_real_callee = true;
			plan.follows_wasm = false;
		}
		replacement->count = script->location_count - first;
	}
	if (!script_frames_explain_stop(unwound))
		return plan.cause;
	if (script->stack.is_on_wasm_stack)
		return CAUSE_LANGUAGE_WASM_STACK;
	return cause_of_walk(script->head->ending) ?: CAUSE_LANGUAGE_BROKEN;
}

static void rewrite(void *context, struct frame_stage *stage, const struct unwind_frame *native)
{
	struct script_frames *script = context;
	struct replacement replacement =
		script->replacements[native - stage->input.unwound->frames];

	for (size_t i = 0; i < replacement.count; i++)
		frame_stage_add(stage, native, script->locations[--script->location_count]);
	if (replacement.is_kept)
		frame_stage_keep(stage, native);
}

struct frame_rewriter script_frames_rewriter(struct script_frames *script)
{
	return (struct frame_rewriter){ rewrite, script };
}

bool script_frames_are_in(const struct image *image, const struct unwound_stack *unwound)
{
	struct code_range builtins = v8_builtins_of(&image->build.recipe);

	for (const struct unwind_frame *frame = unwound->frames;
	     frame < unwound->frames + unwound->count; frame++)
		if (image_of_frame(frame) == image &&
		    frame->runtime_addr - frame->region->bias - builtins.start <
			    builtins.end - builtins.start)
			return true;
	return false;
}
