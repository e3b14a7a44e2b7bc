#include "daemon/pipeline/language/frames.h"

#include "daemon/pipeline/language/roles.h"
#include "runtimes/v8/v8.h"

enum {
	LOOP_PROLOGUE_BYTES = 320,
	SHARE_OF_FUNCTIONS = 4, /* They may take this part of what the binaries' tables may. */
};

void language_frames_init(struct language_frames *language, struct namer *namer,
			  volatile struct function_wishes *wishes)
{
	struct language_functions *functions = &language->functions;

	functions->locations = &namer->locations;
	functions->access = namer->images.access;
	functions->wants_lines = namer->images.options.lines;
	functions->max_bytes = namer->images.options.max_cache_bytes / SHARE_OF_FUNCTIONS;
	functions->wishes = wishes;
	language->namer = namer;
	language->script.places.functions = functions;
	if (wishes) {
		wishes->wants_lines = functions->wants_lines;
		wishes->epoch++; /* What BPF has described so far went to an earlier worker. */
	}
}

/* Returns whether any frame is a call of the loop. */
static bool find_roles(struct language_frames *language, const struct unwound_stack *unwound)
{
	for (size_t i = 0; i < unwound->count; i++)
		language->roles[i] =
			role_of_frame(language->interpreter.image, &unwound->frames[i]);
	return memchr(language->roles, ROLE_LOOP, unwound->count);
}

/* Returns whether all have names. */
static bool locate_frames(struct language_frames *language, const struct function_source *source,
			  const struct splice_input *input)
{
	bool is_any_unknown = false;

	for (size_t i = 0; i < input->frame_count; i++) {
		struct runtime_frame frame = input->frames[i];

		if (!frame.function_address)
			continue;
		if (i == 0 && language->splice.is_leaf_compiled)
			frame.position = NO_POSITION;
		language->locations[i] = language_functions_locate(&language->functions, source,
								   frame, &is_any_unknown);
	}
	language->frames = input->frames;
	language->next = input->frame_count;
	return !is_any_unknown;
}

/* The loop has then not yet started the frame that it was given. */
static bool is_entering_loop(const struct image *image, const struct unwound_stack *unwound)
{
	const struct unwind_frame *leaf = &unwound->frames[0];

	return image_of_frame(leaf) == image &&
	       leaf->runtime_addr - leaf->region->bias - image->build.loop.start <
		       LOOP_PROLOGUE_BYTES;
}

static enum cause splice_frames(struct language_frames *language, struct section section,
				const struct process_code *code,
				const struct unwound_stack *unwound)
{
	const struct sample_runtime *head = section.payload;
	const struct image *image = language->interpreter.image;
	struct splice_input input = {
		.build = &image->build,
		.native = unwound,
		.roles = language->roles,
		.frames = (const struct runtime_frame *)(head + 1),
		.frame_count = (section.size - sizeof(*head)) / sizeof(*input.frames),
		.is_cut = cause_of_walk(head->ending) != CAUSE_NONE,
	};
	bool fits = splice_stacks(&input, &language->splice);

	language->is_spliced = input.frame_count || fits;
	bool is_named = locate_frames(
		language, &(struct function_source){ &code->process->task, head, image->path },
		&input);
	if (input.is_cut)
		return cause_of_walk(head->ending);
	if (head->ending == WALK_LACKS_FIRST_GROUP && !is_entering_loop(image, unwound))
		return CAUSE_LANGUAGE_BROKEN;
	if (!fits)
		return language->splice.is_switching ? CAUSE_LANGUAGE_SWITCHING :
						       CAUSE_LANGUAGE_MISFIT;
	return is_named ? CAUSE_NONE : CAUSE_LANGUAGE_UNNAMED;
}

enum cause language_frames_plan(struct language_frames *language, const struct sample_view *view,
				struct process_code *code, const struct unwound_stack *unwound)
{
	struct section section = view->sections[SECTION_RUNTIME];
	const struct sample_runtime *head = section.payload;

	language->is_spliced = false;
	if (language->script.image) {
		language->interpreter = interpreter_at(code, head->code_address);
		language->was_read = language->is_spliced = true;
		return script_frames_plan(&language->script, language->namer, code, unwound);
	}
	language->interpreter = interpreter_in_stack(unwound, NULL);
	/* An incomplete stack may end before it reaches the interpreter. */
	if (!language->interpreter.image && head)
		language->interpreter = interpreter_at(code, head->code_address);
	language->was_read = false;
	if (!language->interpreter.image)
		return CAUSE_NONE;
	language->was_read = head && head->code_address == language->interpreter.code_address &&
			     head->recipe_id == language->interpreter.image->build.recipe_id;
	if (language->interpreter.image->build.runtime == &v8_runtime)
		return code->images->options.preference != PREFER_FP &&
				       script_frames_are_in(language->interpreter.image, unwound) ?
			       CAUSE_LANGUAGE_UNREAD :
			       CAUSE_NONE;

	bool runs_loop = find_roles(language, unwound);
	if (!head || !language->was_read)
		return runs_loop ? CAUSE_LANGUAGE_UNREAD : CAUSE_NONE;
	if (head->ending == WALK_FOUND_NO_THREAD || head->ending == WALK_IS_BROKEN)
		return runs_loop ? CAUSE_LANGUAGE_BROKEN : CAUSE_NONE;
	return splice_frames(language, section, code, unwound);
}

static void rewrite(void *context, struct frame_stage *stage, const struct unwind_frame *frame)
{
	struct language_frames *language = context;
	const struct unwound_stack *unwound = stage->input.unwound;
	size_t index = frame - unwound->frames;
	struct spliced_frame spliced = language->splice.native[index];
	size_t count =
		spliced.hosted + (index + 1 == unwound->count ? language->splice.unplaced : 0);

	for (; count > 0; count--)
		if (language->frames[--language->next].function_address)
			frame_stage_add(stage, frame, language->locations[language->next]);
	if (spliced.is_kept)
		frame_stage_keep(stage, frame);
}

struct frame_rewriter language_frames_rewriter(struct language_frames *language)
{
	if (language->script.image)
		return script_frames_rewriter(&language->script);
	return language->is_spliced ? (struct frame_rewriter){ rewrite, language } :
				      (struct frame_rewriter){ 0 };
}

void language_frames_forget_locations(struct language_frames *language)
{
	language_functions_forget_locations(&language->functions);
	script_places_forget_locations(&language->script.places);
}
