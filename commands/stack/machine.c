#include "commands/stack/machine.h"

#include <elf.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "commands/stack/aarch64_restart.h"

enum {
	/* The kernel's own codes. */
	ERESTARTSYS = 512,
	ERESTARTNOHAND = 514, /* Start again, unless a signal handler is to run. */
	ERESTART_RESTARTBLOCK = 516,
	ARM_STATUS_SLOT = 16,
	THUMB_STATE_SHIFT = 5,
};

static struct cursor slot_at(const struct machine *machine, const struct register_set *set,
			     size_t slot)
{
	return cursor_over(set->bytes + slot * machine->arch->word_size, machine->arch->word_size);
}

static uint64_t slot_value(const struct machine *machine, const struct register_set *set,
			   size_t slot)
{
	struct cursor cur = slot_at(machine, set, slot);

	return cursor_unsigned(&cur, machine->arch->word_size);
}

static int64_t signed_slot_value(const struct machine *machine, const struct register_set *set,
				 size_t slot)
{
	struct cursor cur = slot_at(machine, set, slot);

	return cursor_signed(&cur, machine->arch->word_size);
}

/* `syscall` leaves its return address in rcx; rip differs once a signal has redirected it. */
static bool x86_64_is_in_system_call(const struct machine *machine, const struct register_set *set)
{
	enum {
		RCX_SLOT = 11,
		RIP_SLOT = 16,
	};

	return signed_slot_value(machine, set, machine->call_number_slot) >= 0 &&
	       slot_value(machine, set, RCX_SLOT) == slot_value(machine, set, RIP_SLOT);
}

/* A call that a stop broke off has one of these results. A signal's handler starts with none. */
static bool i386_is_in_system_call(const struct machine *machine, const struct register_set *set)
{
	int64_t result = signed_slot_value(machine, set, machine->slots[machine->arch->result]);

	return signed_slot_value(machine, set, machine->call_number_slot) >= 0 &&
	       (result == -EINTR || result == -ENOSYS ||
		(result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK));
}

static const struct machine machines[] = {
	{
		.arch = &arch_x86_64,
		.slot_count = 27,
		.slots = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 },
		.thread_pointer_slot = 21,
		.call_number_slot = 15,
		.call_arguments = { 5, 4, 1, 10, 8, 9 },
		.close_call = 3,
		.is_in_system_call = x86_64_is_in_system_call,
	},
	{
		.arch = &arch_aarch64,
		.slot_count = 34,
		.slots = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
			   17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
		.thread_pointer_set = NT_ARM_TLS,
		.call_arguments = { 0, 1, 2, 3, 4, 5 },
		.rewound_bytes = 4,
		.restart_call = aarch64_restart_call,
	},
	{
		.arch = &arch_i386,
		.slot_count = 17,
		.slots = { 6, 1, 2, 0, 15, 5, 3, 4, 12 },
		.thread_pointer_slot = 10, /* Only its segment's selector. */
		.call_number_slot = 11,
		.call_arguments = { 3, 1, 2, 6, 7, 5 },
		.close_call = 6,
		.is_in_system_call = i386_is_in_system_call,
	},
	{
		.arch = &arch_arm,
		.slot_count = 18,
		.slots = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	},
};

const struct machine *machine_find(uint16_t elf_machine, bool is_64_bit, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(machines); i++)
		if (machines[i].arch->machine == elf_machine &&
		    (machines[i].arch->word_size == 8) == is_64_bit)
			return &machines[i];
	error_set(
		err, -ENOEXEC,
		"it is for another architecture (%d-bit, ELF machine %u), which cairn cannot unwind",
		is_64_bit ? 64 : 32, elf_machine);
	return NULL;
}

uint64_t machine_read_registers(const struct machine *machine, const struct register_set *set,
				struct sample *sample, struct thread_facts *facts)
{
	for (size_t i = 0; i < machine->arch->register_count; i++)
		sample->registers[i] = slot_value(machine, set, machine->slots[i]);
	if (machine->arch->mode_bit)
		sample->registers[machine->arch->pc] |=
			slot_value(machine, set, ARM_STATUS_SLOT) >> THUMB_STATE_SHIFT & 1;
	if (machine->is_in_system_call && machine->is_in_system_call(machine, set))
		sample->flags |= SAMPLE_IN_SYSTEM_CALL;
	if (!machine->thread_pointer_set)
		facts->thread_pointer = slot_value(machine, set, machine->thread_pointer_slot);
	return machine_all_registers(machine);
}

bool machine_restart_call(const struct machine *machine, struct register_set *set)
{
	size_t result = machine->slots[machine->arch->result];
	uint64_t restart = htole64(-(uint64_t)ERESTARTNOHAND);

	/* An interrupted close has given up its descriptor all the same. */
	if (!machine->is_in_system_call || !machine->is_in_system_call(machine, set) ||
	    signed_slot_value(machine, set, result) != -EINTR ||
	    slot_value(machine, set, machine->call_number_slot) == machine->close_call)
		return false;
	memcpy(set->bytes + result * machine->arch->word_size, &restart, machine->arch->word_size);
	return true;
}
