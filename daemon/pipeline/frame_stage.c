#include "daemon/pipeline/frame_stage.h"

static void push(struct frame_stage *stage, struct staged_frame frame)
{
	if (stage->count < MAX_STAGED_FRAMES)
		stage->frames[stage->count++] = frame;
	else
		stage->is_full = true;
}

void frame_stage_add(struct frame_stage *stage, const struct unwind_frame *native,
		     uint32_t location)
{
	stage->is_full |= !location;
	push(stage, (struct staged_frame){ native, { .location = location } });
}

void frame_stage_keep_native(struct frame_stage *stage, const struct unwind_frame *native)
{
	const struct image *image = image_of_frame(native);
	uint64_t elf_vaddr = image ? native->runtime_addr - native->region->bias : UINT64_MAX;

	if (elf_vaddr <= UINT32_MAX)
		push(stage, (struct staged_frame){ native, { image->key, elf_vaddr, 0 } });
	else
		frame_stage_add(stage, native,
				namer_locate(stage->namer, stage->input.code, native));
}

void frame_stage_keep(struct frame_stage *stage, const struct unwind_frame *native)
{
	if (stage->expander.rewrite)
		stage->expander.rewrite(stage->expander.context, stage, native);
	else
		frame_stage_keep_native(stage, native);
}

/* This loop sees every frame of every sample, so the calls in it are inlined. */
__attribute__((flatten)) bool frame_stage_run(struct frame_stage *stage, struct native_stack input)
{
	stage->input = input;
	stage->is_full = false;
	stage->count = 0;
	for (size_t depth = input.unwound->count; depth > 0; depth--) {
		const struct unwind_frame *frame = &input.unwound->frames[depth - 1];

		if (input.gap_mark && depth == input.gap_depth)
			frame_stage_add(stage, NULL, input.gap_mark);
		if (stage->rewriter.rewrite)
			stage->rewriter.rewrite(stage->rewriter.context, stage, frame);
		else
			frame_stage_keep(stage, frame);
	}
	return !stage->is_full;
}
