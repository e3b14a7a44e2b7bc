/* It follows bpf/stack.bpf.h and bpf/go.bpf.h step by step, and they give the reasons. */
#include "daemon/host/thread_copy.h"

#include <string.h>
#include <sys/uio.h>

#include "bpf/stack_layout.h"

size_t read_process_memory(void *pid, uint64_t address, void *out, size_t size)
{
	struct iovec local = { out, size }, remote = { (void *)address, size };
	ssize_t done = process_vm_readv(*(pid_t *)pid, &local, 1, &remote, 1, 0);

	return done < 0 ? 0 : done;
}

static bool read_whole(const struct thread_copy *copy, uint64_t address, size_t word_size,
		       void *out, size_t size)
{
	return may_point_at_word(address, word_size) &&
	       copy->memory.read(copy->memory.context, address, out, size) == size;
}

static uint64_t read_sized_word(const struct thread_copy *copy, uint64_t address, size_t size)
{
	uint64_t word = 0;

	return read_whole(copy, address, size, &word, size) ? word : 0;
}

static uint64_t read_word(const struct thread_copy *copy, uint64_t address)
{
	return read_sized_word(copy, address, sizeof(uint64_t));
}

static bool read_g(const struct thread_copy *copy, uint64_t address, struct go_g *g)
{
	return read_whole(copy, address, sizeof(uint64_t), g, sizeof(*g)) && is_plausible_g(g);
}

static bool read_go_thread(const struct thread_copy *copy, uint64_t g_address,
			   struct sample *sample)
{
	struct go_g g, own;

	if (!read_g(copy, g_address, &g) || !read_g(copy, read_word(copy, g.m), &own) ||
	    own.m != g.m)
		return false;

	set_go_thread(sample, &own);
	for (int offset = GO_FIRST_CURG_OFFSET; offset <= GO_LAST_CURG_OFFSET; offset += 8) {
		if (read_g(copy, read_word(copy, own.m + offset), &g) && g.m == own.m) {
			set_goroutine(sample, &g);
			break;
		}
	}
	return true;
}

static struct stack_range live_range(const struct thread_copy *copy, const struct sample *sample,
				     uint64_t sp)
{
	return (struct stack_range){ sp - stack_abi_of(sample->machine)->red_zone_bytes,
				     stack_top(sample, sp, copy->facts.thread_pointer,
					       copy->facts.forked_without_exec) };
}

static uint64_t find_interrupted_sp(const struct thread_copy *copy,
				    const struct signal_layout *layout, size_t word_size,
				    uint64_t sp)
{
	uint64_t base = copy->facts.signal_stack, top = base + copy->facts.signal_stack_size;

	for (uint64_t depth = layout->min_depth; layout->alignment && depth <= layout->max_depth;
	     depth += layout->alignment) {
		uint64_t anchor = (top - depth) / layout->alignment * layout->alignment;

		if (anchor < sp)
			break;
		if (read_sized_word(copy, anchor + layout->mark_offset, word_size) ==
		    (layout->mark_is_stack_base ? base : anchor + layout->mark_bias))
			return read_sized_word(copy, anchor + layout->saved_sp_offset, word_size);
	}
	return 0;
}

/* Returns whether there may be callers outside the bytes. */
static bool find_stacks(const struct thread_copy *copy, struct sample *sample)
{
	const struct thread_facts *facts = &copy->facts;
	const struct stack_abi *abi = stack_abi_of(sample->machine);
	uint64_t sp = sample->registers[abi->sp], other_sp = 0;
	bool runs_go =
		!(sample->flags & SAMPLE_IS_32_BIT) &&
		(read_go_thread(copy, read_word(copy, facts->thread_pointer + abi->tls_offset),
				sample) ||
		 read_go_thread(copy, sample->registers[abi->goroutine], sample));
	struct stack_range first = live_range(copy, sample, sp), second = { 0 };
	bool may_go_on = runs_go && !is_on_goroutine(&sample->go, sp);

	if (sp - facts->signal_stack < facts->signal_stack_size) {
		const struct stack_abi *own = sample_own_abi(sample);
		size_t word_size = sample_word_size(sample);

		first.top = facts->signal_stack + facts->signal_stack_size;
		other_sp = find_interrupted_sp(copy, &own->signal, word_size, sp);
		if (!other_sp)
			other_sp = find_interrupted_sp(copy, &own->old_signal, word_size, sp);
		may_go_on = true;
	} else if (runs_go) {
		other_sp = other_go_sp(&sample->go, sp);
	}
	if (other_sp)
		second = live_range(copy, sample, other_sp);
	return choose_stacks(sample, first, second) || may_go_on;
}

static void walk_chain(const struct thread_copy *copy, struct sample *sample, uint64_t *links)
{
	const struct stack_abi *abi = stack_abi_of(sample->machine);
	uint64_t fp = sample->registers[abi->fp];
	size_t word_size = sample_word_size(sample);
	int descents_left = sample->flags & SAMPLE_RUNS_GO ? MAX_GO_DESCENTS : 0;

	if (fp - sample->registers[abi->sp] > MAX_FIRST_FRAME_BYTES && !descents_left)
		return;
	for (sample->chain_end = fp; sample->chain_links < SAMPLE_MAX_CHAIN_LINKS; links += 2) {
		uint64_t frame = sample->chain_end;
		__u64 saved[2];

		if (!read_whole(copy, frame, word_size, saved, 2 * word_size))
			return;
		widen_link(saved, word_size);
		sample->chain_end = saved[0];
		sample->chain_links++;
		links[0] = frame;
		links[1] = saved[1];
		if (sample->chain_end <= frame && descents_left-- == 0)
			return;
	}
	sample->flags |= SAMPLE_CHAIN_CUT;
}

/* Returns the size, which is smaller if a hole above the red zone is taken for the end. */
static uint32_t copy_window(const struct thread_copy *copy, const struct sample *sample,
			    uint64_t start, uint32_t size, bool ends_at_hole, __u64 *holes,
			    uint8_t *out)
{
	for (uint64_t done = 0; done < size;) {
		done += copy->memory.read(copy->memory.context, start + done, out + done,
					  size - done);
		if (done == size ||
		    (ends_at_hole && done >= stack_abi_of(sample->machine)->red_zone_bytes))
			return done;

		uint64_t page = (start % SAMPLE_PAGE_SIZE + done) / SAMPLE_PAGE_SIZE;
		holes[page / 64] |= 1ULL << page % 64;
		done += SAMPLE_PAGE_SIZE - (start + done) % SAMPLE_PAGE_SIZE;
	}
	return size;
}

static uint8_t *append(uint8_t *out, const void *bytes, size_t size)
{
	if (bytes)
		memcpy(out, bytes, size);
	return out + ((size + 7) & ~(size_t)7);
}

size_t thread_copy(const struct thread_copy *copy, struct sample_record *record)
{
	struct sample *sample = &record->sample;
	uint64_t *links = record->tail + sample->kernel_frames;

	if (sample->flags & SAMPLE_HAS_USER_STACK) {
		bool may_go_on = find_stacks(copy, sample);

		if (!copy->copies_stack)
			sample->stack_bytes = sample->second_bytes = 0;
		if (may_go_on || !sample->stack_bytes)
			walk_chain(copy, sample, links);
	}

	uint8_t *out = (uint8_t *)(links + 2 * (size_t)sample->chain_links);
	copy_window(copy, sample, sample->second_address, sample->second_bytes, false,
		    &sample->second_holes, out);
	out = append(out, NULL, sample->second_bytes);
	out = append(out, copy->arguments, sample->argument_bytes);
	out = append(out, copy->cgroup, sample->cgroup_bytes);
	sample->stack_bytes =
		copy_window(copy, sample, sample->stack_address, sample->stack_bytes,
			    sample->flags & SAMPLE_STACK_TOP_UNKNOWN, sample->holes, out);
	for (size_t i = 0; i < SAMPLE_HOLE_WORDS; i++)
		if (sample->holes[i])
			sample->flags |= SAMPLE_HAS_HOLES;
	return out + sample->stack_bytes - (uint8_t *)record;
}
