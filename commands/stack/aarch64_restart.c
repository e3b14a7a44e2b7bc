#include "commands/stack/aarch64_restart.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/cursor.h"
#include "commands/stack/machine.h"

enum {
	SLOT_RESULT = 0,
	SLOT_SIGNAL_MASK = 4,
	SLOT_CALL_NUMBER = 8,
	SLOT_SP = 31,
	SLOT_PC = 32,
	SLOT_COUNT = 34,
	CALL_INSTRUCTION_BYTES = 4,
	CALL_EPOLL_PWAIT = 22,
	CALL_EPOLL_PWAIT2 = 441,
};

/* Whether the text is of the call that these registers made, as far as they still tell. */
static bool read_first_argument(const char *text, const uint64_t *slots, uint64_t *out)
{
	static const uint8_t others[] = { 1, 2, 3, 4, 5, SLOT_SP, SLOT_PC };
	struct cursor cur = cursor_over(text, strlen(text));
	bool is_same = cursor_digits(&cur, 10) == slots[SLOT_CALL_NUMBER];

	cursor_expect(&cur, " 0x");
	*out = cursor_digits(&cur, 16);
	for (size_t i = 0; i < sizeof(others); i++) {
		cursor_expect(&cur, " 0x");
		is_same &= cursor_digits(&cur, 16) == slots[others[i]];
	}
	return is_same && !cur.failed;
}

/*
 * The result has replaced the first argument, so that must come from before the stop. Only an event
 * loop is taken to have kept it. A wait with a mask of its own must return after a handler, and one
 * could run before the call starts again.
 */
void aarch64_restart_call(uint32_t tid, const char *call_before, struct register_set *set)
{
	uint64_t slots[SLOT_COUNT], descriptor;

	memcpy(slots, set->bytes, sizeof(slots));
	uint64_t call = slots[SLOT_CALL_NUMBER];
	if ((call != CALL_EPOLL_PWAIT && call != CALL_EPOLL_PWAIT2) || slots[SLOT_SIGNAL_MASK] ||
	    slots[SLOT_RESULT] != -(uint64_t)EINTR ||
	    !read_first_argument(call_before, slots, &descriptor))
		return;

	slots[SLOT_RESULT] = descriptor;
	slots[SLOT_PC] -= CALL_INSTRUCTION_BYTES;
	if (ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){ slots, sizeof(slots) }) ==
	    0)
		memcpy(set->bytes, slots, sizeof(slots));
}
