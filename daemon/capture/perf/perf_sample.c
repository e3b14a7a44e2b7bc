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
 * perf gives no frame's address. While the frames are in the copied bytes, each holds the next
 * one's. Beyond, the addresses are made up.
 */
static void make_chain(const struct perf_sample *from, struct sample *sample, uint64_t *links)
{
	uint64_t frame = sample->registers[REGISTER_FP];
	size_t word = sample_word_size(sample);

	if (!may_point_at_word(frame, word))
		return;
	for (size_t i = 1; i < from->user.count && i <= SAMPLE_MAX_CHAIN_LINKS; i++) {
		uint64_t offset = frame - sample->stack_address;
		__u64 saved[2] = { frame + MADE_UP_FRAME_BYTES, from->user.items[i] };

		if (offset < sample->stack_bytes && sample->stack_bytes - offset >= 2 * word) {
			memcpy(saved, from->stack + offset, 2 * word);
			widen_link(saved, word);
		}
		/* The kernel alters a chain that passes a uprobe. It also strips signatures. */
		if ((saved[1] ^ from->user.items[i]) % USER_ADDRESS_END)
			break;
		*links++ = frame;
		*links++ = saved[1];
		sample->chain_links++;
		sample->chain_end = frame = saved[0];
	}
	if (from->is_chain_cut)
		sample->flags |= SAMPLE_CHAIN_CUT;
}

static void add_user_stack(const struct perf_setup *setup, const struct perf_sample *from,
			   struct sample *sample, uint64_t *links)
{
	sample->stack_address = sample->registers[REGISTER_SP];
	sample->stack_bytes = setup->copies_stack ? from->stack_bytes : 0;

	/* A signal or an exec may have moved the thread before a deferred walk. */
	if (from->user.count && from->user.items[0] == sample->registers[REGISTER_PC]) {
		make_chain(from, sample, links);
		sample->flags |= from->is_deferred ? SAMPLE_CHAIN_DEFERRED : 0;
	} else if (!setup->copies_stack) {
		sample->flags |= SAMPLE_CHAIN_MISSING;
	}
}

static uint8_t *append(uint8_t *out, const void *bytes, size_t size)
{
	if (size)
		memcpy(out, bytes, size);
	return out + ((size + 7) & ~(size_t)7);
}

size_t perf_sample_convert(const struct perf_setup *setup, const struct perf_sample *from,
			   const char *arguments, const char *cgroup, struct sample_record *out)
{
	struct sample *sample = &out->sample;

	sample->time_ns = from->time_ns;
	sample->flags = SAMPLE_FROM_PERF | (from->in_kernel ? SAMPLE_IN_KERNEL : 0);
	sample->kernel_frames = from->kernel.count < SAMPLE_MAX_KERNEL_FRAMES ?
					from->kernel.count :
					SAMPLE_MAX_KERNEL_FRAMES;
	if (sample->kernel_frames == SAMPLE_MAX_KERNEL_FRAMES ||
	    (from->in_kernel && setup->kernel_stacks && from->kernel.count >= setup->max_frames))
		sample->flags |= SAMPLE_KERNEL_STACK_CUT;
	append((uint8_t *)out->tail, from->kernel.items, sample->kernel_frames * sizeof(uint64_t));

	uint64_t *links = out->tail + sample->kernel_frames;
	read_user_state(from, sample);
	if (sample->flags & SAMPLE_HAS_USER_STACK)
		add_user_stack(setup, from, sample, links);

	uint8_t *end = (uint8_t *)(links + 2 * (size_t)sample->chain_links);
	end = append(end, arguments, sample->argument_bytes);
	end = append(end, cgroup, sample->cgroup_bytes);
	return append(end, from->stack, sample->stack_bytes) - (uint8_t *)out;
}
