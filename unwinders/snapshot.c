#include "unwinders/snapshot.h"

#include "base/array.h"

enum {
	THUMB_STATE_SHIFT = 5 /* In 32-bit Arm's status register. */
};

static bool is_hole(const struct stack_window *window, uint64_t offset)
{
	uint64_t page = (window->address % WINDOW_PAGE_SIZE + offset) / WINDOW_PAGE_SIZE;

	return window->holes && (window->holes[page / 64] >> page % 64 & 1);
}

static bool read_window(const struct stack_window *window, uint64_t address, size_t size,
			uint64_t *out)
{
	uint64_t offset = address - window->address;

	if (offset >= window->size || window->size - offset < size || is_hole(window, offset) ||
	    is_hole(window, offset + size - 1))
		return false;
	*out = 0;
	memcpy(out, window->bytes + offset, size);
	return true;
}

static bool read_link(const struct snapshot *snapshot, size_t index, uint64_t address,
		      uint64_t *out)
{
	const struct chain_link *link = &snapshot->chain[index];

	if (address == link->frame_address)
		*out = index + 1 < snapshot->chain_length ? link[1].frame_address :
							    snapshot->chain_end;
	else if (address == link->frame_address + snapshot->arch->word_size)
		*out = link->return_address;
	else
		return false;
	return true;
}

static bool read_chain(const struct snapshot *snapshot, uint64_t address, uint64_t *out)
{
	size_t count = count_keys_up_to(snapshot->chain, snapshot->chain_length,
					sizeof(*snapshot->chain), address);
	if (count && read_link(snapshot, count - 1, address, out))
		return true;

	/* Only a chain that changes stacks is out of order. */
	for (size_t i = 0; i < snapshot->chain_length; i++)
		if (read_link(snapshot, i, address, out))
			return true;
	return false;
}

bool snapshot_read_anywhere(const struct snapshot *snapshot, uint64_t address, uint64_t *out)
{
	size_t size = snapshot->arch->word_size;

	return read_window(&snapshot->stack, address, size, out) ||
	       read_window(&snapshot->second_stack, address, size, out) ||
	       read_chain(snapshot, address, out) ||
	       (snapshot->read_elsewhere &&
		snapshot->read_elsewhere(snapshot->elsewhere, address, out));
}

bool snapshot_read_signal_frame(const struct snapshot *snapshot, uint64_t address,
				struct registers *out)
{
	const struct arch *arch = snapshot->arch;
	uint64_t saved = address + arch->signal_registers_offset, value;

	out->known = 0;
	for (unsigned number = 0; number < arch->register_count; number++) {
		uint64_t slot = arch->signal_slots ? arch->signal_slots[number] : number;

		if (!snapshot_read(snapshot, saved + slot * arch->word_size, &value))
			return false;
		registers_set(out, number, value);
	}
	if (!arch->mode_bit)
		return true;

	/*
	 * On 32-bit Arm the status register comes next. It tells whether the PC is in Thumb code.
	 */
	if (!snapshot_read(snapshot, saved + arch->register_count * arch->word_size, &value))
		return false;
	out->values[arch->pc] |= value >> THUMB_STATE_SHIFT & arch->mode_bit;
	return true;
}
