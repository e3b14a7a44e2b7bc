#include "daemon/capture/perf/perf_sample.h"

#include "base/array.h"
#include "base/cursor.h"
#include "bpf/stack_layout.h"
#include "daemon/capture/perf/perf_registers.h"

enum {
	MAX_DEFERRED_FRAMES = 510
};

/* Between the made-up addresses of frames: so far that no rule can reach from one to the next. */
#define MADE_UP_FRAME_BYTES (UINT64_C(1) << 33)

static struct address_list take_addresses(struct cursor *cur, uint64_t count)
{
	cur->failed |= count > UINT16_MAX;

	const void *items = cursor_bytes(cur, count * sizeof(uint64_t));
	return (struct address_list){ items, items ? count : 0 };
}

static void split_callchain(struct address_list chain, uint32_t max_frames, struct perf_sample *out)
{
	struct address_list *part = NULL;

	for (size_t i = 0; i < chain.count && !out->is_deferred; i++) {
		uint64_t entry = chain.items[i];

		if (entry == CALLCHAIN_DEFERRED_MARK && i + 1 < chain.count) {
			out->is_deferred = true;
			out->cookie = chain.items[i + 1];
		} else if (entry >= PERF_CONTEXT_MAX) {
			part = entry == PERF_CONTEXT_KERNEL ? &out->kernel :
			       entry == PERF_CONTEXT_USER   ? &out->user :
							      NULL;
			if (part)
				*part = (struct address_list){ chain.items + i + 1, 0 };
		} else if (part) {
			part->count++;
		}
	}
	out->is_chain_cut = out->kernel.count + out->user.count >= max_frames;
}

bool perf_sample_parse(const struct perf_setup *setup, const void *record, size_t size,
		       struct perf_sample *out)
{
	struct cursor cur = cursor_over(record, size);

	*out = (struct perf_sample){ 0 };
	cursor_le32(&cur);
	out->in_kernel =
		(cursor_le16(&cur) & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
	cursor_le16(&cur);
	out->pid = cursor_le32(&cur);
	out->tid = cursor_le32(&cur);
	out->time_ns = cursor_le64(&cur);
	out->event_id = cursor_le64(&cur);
	if (setup->event.kind && !setup->event.period)
		out->period = cursor_le64(&cur);
	if (setup->reads_count)
		take_addresses(&cur, 1 + setup->counts_lost);
	split_callchain(take_addresses(&cur, cursor_le64(&cur)), setup->max_frames, out);

	out->abi = cursor_le64(&cur);
	if (out->abi != PERF_SAMPLE_REGS_ABI_NONE)
		out->registers =
			take_addresses(&cur, __builtin_popcountll(perf_register_mask)).items;

	uint64_t room = cursor_le64(&cur);
	if (room) {
		out->stack = cursor_bytes(&cur, room);
		out->stack_bytes = cursor_le64(&cur);
	}
	if (setup->has_cgroup_ids)
		out->cgroup_id = cursor_le64(&cur);
	return !cur.failed && out->stack_bytes <= room;
}

bool deferred_chain_parse(const void *record, size_t size, struct deferred_chain *out)
{
	struct cursor cur = cursor_over(record, size);

	cursor_bytes(&cur, sizeof(struct perf_event_header));
	out->cookie = cursor_le64(&cur);
	out->user = take_addresses(&cur, cursor_le64(&cur));
	cursor_le32(&cur); /* The process. */
	out->tid = cursor_le32(&cur);
	return !cur.failed;
}

void perf_sample_join(struct perf_sample *sample, const struct deferred_chain *chain)
{
	sample->user = chain->user;
	sample->is_chain_cut = chain->user.count >= MAX_DEFERRED_FRAMES;
}

/* Just before it sets the new PC and SP, execve clears all but those and its result. */
static bool are_registers_cleared(const struct sample *sample)
{
	unsigned in_use = 0;

	for (size_t i = 0; i < ARRAY_LEN(sample->registers); i++)
		in_use += sample->registers[i] != 0;
	return in_use <= 3;
}

static void read_user_state(const struct perf_sample *from, struct sample *sample)
{
	if (!from->registers)
		return;
	perf_registers_read(from->registers, from->abi, from->in_kernel, from->stack_bytes, sample);

	/* In execve and exit, the registers outlive their address space. */
	bool is_stale = !from->stack_bytes && from->in_kernel &&
			((sample->flags & SAMPLE_IN_SYSTEM_CALL) || are_registers_cleared(sample));
	if (sample->registers[REGISTER_SP] && !is_stale)
		sample->flags |= SAMPLE_HAS_USER_STACK;
}

/*
 * perf's callchain has no frame addresses. While the frame records are in the copied bytes, each
 * holds the address of the next. Beyond those bytes, the addresses are made up.
 */
static void add_chain(const struct perf_sample *from, uint64_t stack_bytes,
		      struct sample_record *out)
{
	struct sample *sample = &out->sample;
	uint64_t frame = sample->registers[REGISTER_FP], count = 0;
	uint64_t *links = record_room(out, sizeof(frame));
	size_t word = sample_word_size(sample);

	if (!may_point_at_word(frame, word))
		return;
	for (size_t i = 1; i < from->user.count && i <= SAMPLE_MAX_CHAIN_LINKS; i++, count++) {
		uint64_t offset = frame - sample->registers[REGISTER_SP];
		__u64 saved[2] = { frame + MADE_UP_FRAME_BYTES, from->user.items[i] };

		if (offset < stack_bytes && stack_bytes - offset >= 2 * word) {
			memcpy(saved, from->stack + offset, 2 * word);
			widen_link(saved, word);
		}
		/* The kernel alters a chain that passes a uprobe. It also strips signatures. */
		if ((saved[1] ^ from->user.items[i]) % USER_ADDRESS_END)
			break;
		*links++ = frame;
		*links++ = saved[1];
		frame = saved[0];
	}
	record_add_section(out, SECTION_CHAIN, &frame, sizeof(frame), count * LINK_BYTES);
	if (from->is_chain_cut)
		sample->flags |= SAMPLE_CHAIN_CUT;
}

static void add_user_stack(const struct perf_setup *setup, const struct perf_sample *from,
			   struct sample_record *out)
{
	struct sample *sample = &out->sample;
	struct sample_stack head = { .address = sample->registers[REGISTER_SP] };
	uint64_t stack_bytes = setup->copies_stack ? from->stack_bytes : 0;

	/* A signal or an exec may have moved the thread before a deferred walk. */
	if (from->user.count && from->user.items[0] == sample->registers[REGISTER_PC]) {
		add_chain(from, stack_bytes, out);
		sample->flags |= from->is_deferred ? SAMPLE_CHAIN_DEFERRED : 0;
	} else if (!setup->copies_stack) {
		sample->flags |= SAMPLE_CHAIN_MISSING;
	}
	if (stack_bytes) {
		memcpy(record_room(out, sizeof(head)), from->stack, stack_bytes);
		record_add_section(out, SECTION_STACK, &head, sizeof(head), stack_bytes);
	}
}

void perf_sample_convert(const struct perf_setup *setup, const struct perf_sample *from,
			 struct sample_record *out)
{
	struct sample *sample = &out->sample;
	size_t frames = from->kernel.count < SAMPLE_MAX_KERNEL_FRAMES ? from->kernel.count :
									SAMPLE_MAX_KERNEL_FRAMES;

	sample->time_ns = from->time_ns;
	sample->flags = SAMPLE_FROM_PERF | (from->in_kernel ? SAMPLE_IN_KERNEL : 0);
	if (frames == SAMPLE_MAX_KERNEL_FRAMES ||
	    (from->in_kernel && setup->kernel_stacks && from->kernel.count >= setup->max_frames))
		sample->flags |= SAMPLE_KERNEL_STACK_CUT;
	record_add_section(out, SECTION_KERNEL_STACK, from->kernel.items, frames * sizeof(uint64_t),
			   0);
	read_user_state(from, sample);
	if (sample->flags & SAMPLE_HAS_USER_STACK)
		add_user_stack(setup, from, out);
}
