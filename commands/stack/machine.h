/* How each architecture's kernel lays out a thread's registers, for ptrace and in a core alike. */
#pragma once

#include "bpf/sample.h"
#include "unwinders/arch.h"

enum {
	MAX_REGISTER_SET_WORDS = 40,
	CALL_ARGUMENTS = 6,
};

/* NT_PRSTATUS's registers. A slot is the index of a word in them. */
struct register_set {
	uint8_t bytes[MAX_REGISTER_SET_WORDS * sizeof(uint64_t)];
};

struct machine {
	const struct arch *arch;
	uint8_t slot_count;
	uint8_t slots[SAMPLE_REGISTERS]; /* By DWARF number. */
	uint8_t thread_pointer_slot;
	uint16_t thread_pointer_set; /* The register set that has it instead, or zero. */
	uint8_t call_number_slot;
	uint8_t call_arguments[CALL_ARGUMENTS]; /* DWARF numbers. */
	uint16_t close_call;
	bool (*is_in_system_call)(const struct machine *machine, const struct register_set *set);
	/* How far the kernel moves the PC back before a stop, to run a system call again. */
	uint8_t rewound_bytes;
	/* For such a kernel, this does the job of machine_restart_call. Otherwise NULL. */
	void (*restart_call)(uint32_t tid, const char *call_before, struct register_set *set);
};

struct error;

/* Takes the fields of an ELF header. NULL if the architecture is not supported. */
const struct machine *machine_find(uint16_t elf_machine, bool is_64_bit, struct error *err);

static inline uint64_t machine_all_registers(const struct machine *machine)
{
	return (UINT64_C(1) << machine->arch->register_count) - 1;
}

/* Fills in the sample's registers, and the thread pointer. Returns a bit for each register. */
uint64_t machine_read_registers(const struct machine *machine, const struct register_set *set,
				struct sample *sample, struct thread_facts *facts);

/*
 * A stop makes epoll_wait and a few other calls fail with EINTR. Returns true if this is one, and
 * has changed the registers so that the kernel starts it again, as it does the rest.
 */
bool machine_restart_call(const struct machine *machine, struct register_set *set);
