#include "unwinders/x86/flow.h"

#include <stdlib.h>

enum {
	MAX_OFFSET = 1 << 24,
};

static const struct x86_value unknown;

struct x86_value x86_plus(struct x86_value value, int64_t distance)
{
	if (llabs(distance) >= MAX_OFFSET || llabs(value.offset + distance) >= MAX_OFFSET)
		return unknown;
	value.offset += (int32_t)distance;
	return value;
}

void x86_state_init(struct x86_state *state)
{
	*state = (struct x86_state){ .last_base = X86_REGISTER_COUNT - 1 };
	for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
		state->registers[i] = (struct x86_value){ .kind = X86_SUM, .base = i };
}

void x86_state_lose_sp(struct x86_state *state)
{
	state->registers[X86_SP] =
		state->last_base == UINT8_MAX ?
			unknown :
			(struct x86_value){ .kind = X86_SUM, .base = ++state->last_base };
}

static size_t find_store(const struct x86_state *state, struct x86_value address)
{
	size_t i = 0;

	while (i < state->store_count && !(x86_are_related(state->stores[i].address, address) &&
					   state->stores[i].address.offset == address.offset))
		i++;
	return i;
}

const struct x86_value *x86_state_stored(const struct x86_state *state, struct x86_value address)
{
	size_t index = find_store(state, address);

	return index < state->store_count ? &state->stores[index].value : NULL;
}

static bool may_be_on_stack(const struct x86_state *state, struct x86_value address)
{
	return x86_are_related(address, state->registers[X86_SP]) || x86_is_from_sp_or_fp(address);
}

static void store(struct x86_state *state, struct x86_value address, struct x86_value value)
{
	size_t index = find_store(state, address);

	if (!may_be_on_stack(state, address))
		return;
	if (index == X86_MAX_STORES) {
		state->forgot_stores = true;
		return;
	}
	state->stores[index] = (struct x86_store){ address, value };
	state->store_count += index == state->store_count;
}

/* The distance from FP to SP is unknown, so a load from below FP may meet what the path pushed. */
static bool may_have_been_pushed(const struct x86_state *state, struct x86_value address)
{
	if (!x86_is_sum(address, X86_FP) || address.offset >= 0)
		return false;
	for (size_t i = 0; i < state->store_count; i++)
		if (!x86_is_sum(state->stores[i].address, X86_FP) &&
		    state->stores[i].value.kind == X86_SUM)
			return true;
	return false;
}

static void load(struct x86_state *state, unsigned number, struct x86_value address)
{
	const struct x86_value *stored = x86_state_stored(state, address);

	state->sources[number] = stored ? unknown : address;
	if (stored)
		state->registers[number] = *stored;
	else if (address.kind == X86_SUM && address.base < X86_REGISTER_COUNT &&
		 !may_have_been_pushed(state, address))
		state->registers[number] =
			(struct x86_value){ X86_LOADED, address.base, address.offset, 0 };
	else
		state->registers[number] = unknown;
}

static void run_move(struct x86_state *state, const struct x86_instruction *instruction)
{
	const struct x86_move *move = &instruction->move;
	struct x86_value address = x86_plus(state->registers[move->base], move->offset);
	struct x86_value old = state->registers[move->reg];

	for (unsigned lost = instruction->written; lost; lost &= lost - 1)
		state->registers[__builtin_ctz(lost)] = state->sources[__builtin_ctz(lost)] =
			unknown;
	if (move->kind == X86_COPY)
		state->registers[move->reg] = address;
	else if (move->kind == X86_LOAD)
		load(state, move->reg, address);
	/* Scratch values would fill the table, and no function restores a register from one. */
	else if (move->kind == X86_STORE &&
		 (old.kind != X86_UNKNOWN || x86_state_stored(state, address)))
		store(state, address, old);
}

void x86_state_run(struct x86_state *state, const struct x86_instruction *instruction, int word)
{
	struct x86_value *sp = &state->registers[X86_SP], old_sp = *sp;

	run_move(state, instruction);
	switch (instruction->effect) {
	case X86_PUSH:
	case X86_PUSH_GLOBAL:
	case X86_PUSH_FP:
		*sp = x86_plus(old_sp, -word);
		/* A return may use any pushed word, so even an unknown one is noted. */
		if (instruction->move.kind != X86_STORE || !x86_state_stored(state, *sp))
			store(state, *sp, unknown);
		break;
	case X86_ADJUST_SP:
	case X86_POP_FP:
		*sp = x86_plus(old_sp, instruction->operand);
		break;
	case X86_SP_FROM_FP:
		if (instruction->length == X86_LEAVE_LENGTH) {
			*sp = x86_plus(state->registers[X86_FP], word);
			load(state, X86_FP, state->registers[X86_FP]);
		}
		break;
	default:
		break;
	}
	if (sp->kind == X86_UNKNOWN)
		x86_state_lose_sp(state);
}

uint8_t x86_dwarf_number(const struct arch *arch, unsigned number)
{
	static const uint8_t x86_64_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return arch->word_size == 8 && number < sizeof(x86_64_numbers) ? x86_64_numbers[number] :
									 number;
}

static struct value_rule value_rule(enum value_kind kind, uint8_t base, int32_t offset)
{
	return (struct value_rule){ .kind = kind, .base = base, .offset = offset };
}

void x86_state_to_row(const struct x86_state *state, struct x86_value slot, const struct arch *arch,
		      struct unwind_row *out)
{
	/* A row cannot add to a word that it loads, so then its CFA is that word as it is. */
	bool is_loaded = slot.kind == X86_LOADED;
	int32_t caller_sp = slot.offset + arch->word_size, cfa = is_loaded ? 0 : caller_sp;
	uint8_t base = x86_dwarf_number(arch, slot.base);

	*out = (struct unwind_row){ .cfa = is_loaded ? value_rule(VALUE_AT_SUM, base, slot.slot) :
						       value_rule(VALUE_IS_SUM, base, cfa) };
	for (unsigned number = 0; number < X86_REGISTER_COUNT; number++) {
		struct x86_value source = state->sources[number];
		struct value_rule *saved = &out->registers[x86_dwarf_number(arch, number)];

		if (x86_are_related(source, slot) && source.offset < slot.offset)
			*saved = value_rule(VALUE_AT_SUM, BASE_CFA, source.offset - cfa);
		/* GCC's realigned frames save registers apart from the return address. */
		else if (!x86_is_from_sp_or_fp(slot) && x86_is_from_sp_or_fp(source))
			*saved = value_rule(VALUE_AT_SUM, x86_dwarf_number(arch, source.base),
					    source.offset);
	}
	out->registers[arch->pc] = value_rule(VALUE_AT_SUM, BASE_CFA, slot.offset - cfa);
	out->registers[arch->sp] = value_rule(VALUE_IS_SUM, BASE_CFA, caller_sp - cfa);
}
