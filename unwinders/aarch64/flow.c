#include "unwinders/aarch64/flow.h"

enum {
	MAX_OFFSET = 1 << 28,
	LAST_SCRATCH_REGISTER = 18,
};

static const struct a64_value unknown;

static struct a64_value plus(struct a64_value value, int64_t distance)
{
	if (!distance)
		return value;
	if (value.kind == A64_LOADED || distance <= -MAX_OFFSET || distance >= MAX_OFFSET ||
	    llabs(value.offset + distance) >= MAX_OFFSET)
		return unknown;
	value.offset += (int32_t)distance;
	return value;
}

static struct a64_value number(int64_t value)
{
	return plus((struct a64_value){ .kind = A64_NUMBER }, value);
}

static size_t find_save(const struct a64_path *path, struct a64_value address)
{
	size_t i = 0;

	while (i < path->save_count && (path->saves[i].address.base != address.base ||
					path->saves[i].address.offset != address.offset))
		i++;
	return i;
}

static struct a64_value load(const struct a64_path *path, struct a64_value address)
{
	size_t index = find_save(path, address);

	if (address.kind != A64_SUM)
		return unknown;
	if (index < path->save_count)
		return path->saves[index].value;
	address.kind = A64_LOADED;
	return address;
}

/* Returns false if there is no room to remember it. */
static bool store(struct a64_path *path, struct a64_value address, unsigned source)
{
	size_t index = find_save(path, address);
	bool is_new = index == path->save_count;

	if (address.kind != A64_SUM || (is_new && source != AARCH64_FP && source != AARCH64_LR))
		return true;
	if (index == A64_MAX_SAVES)
		return false;
	path->saves[index] = (struct a64_save){ address, path->registers[source] };
	path->save_count += is_new;
	return true;
}

static struct a64_value result_of(const struct a64_path *path,
				  const struct a64_instruction *instruction)
{
	struct a64_value base = path->registers[instruction->base];
	struct a64_value old = path->registers[instruction->target];

	switch (instruction->operation) {
	case A64_ADD:
		return plus(base, instruction->operand);
	case A64_ADD_REGISTER: {
		struct a64_value second = path->registers[instruction->second];

		return second.kind == A64_NUMBER ?
			       plus(base, second.offset * instruction->operand) :
			       unknown;
	}
	case A64_CONSTANT:
		return number(instruction->operand);
	case A64_INSERT:
		if (old.kind != A64_NUMBER || old.offset < 0 || instruction->second > 16)
			return unknown;
		return number((old.offset & ~(INT64_C(0xffff) << instruction->second)) |
			      instruction->operand << instruction->second);
	case A64_LOAD:
		return load(path, plus(base, instruction->operand));
	default:
		return unknown;
	}
}

bool a64_path_run(struct a64_path *path, const struct a64_instruction *instruction)
{
	struct a64_value *registers = path->registers, base = registers[instruction->base];
	struct a64_value address = plus(base, instruction->operand);
	struct a64_value result = result_of(path, instruction);

	if (instruction->operation == A64_STORE &&
	    (!store(path, address, instruction->target) ||
	     (instruction->is_pair && !store(path, plus(address, 8), instruction->second))))
		return false;

	uint32_t lost = instruction->written;
	if (instruction->operation == A64_CALL) {
		lost |= (2U << LAST_SCRATCH_REGISTER) - 1;
		path->passed_call = true;
	}
	for (; lost; lost &= lost - 1)
		registers[__builtin_ctz(lost)] = unknown;

	if (result.kind != A64_UNKNOWN)
		registers[instruction->target] = result;
	if (instruction->operation == A64_LOAD && instruction->is_pair)
		registers[instruction->second] = load(path, plus(address, 8));
	if (instruction->writeback)
		registers[instruction->base] = plus(base, instruction->writeback);
	registers[A64_ZERO] = number(0);

	struct a64_value sp = registers[AARCH64_SP];
	if (a64_is_sum(sp, AARCH64_SP) && sp.offset > path->highest_sp)
		path->highest_sp = sp.offset;
	return true;
}

static void add_path(struct a64_flow *flow, uint64_t target)
{
	for (size_t i = 0; i < flow->target_count; i++)
		if (flow->targets[i] == target)
			return;
	if (flow->target_count == A64_MAX_TARGETS || flow->waiting_count == A64_MAX_WAITING)
		return;
	flow->targets[flow->target_count++] = target;
	flow->waiting[flow->waiting_count] = flow->path;
	flow->waiting[flow->waiting_count++].pc = target;
}

static bool fetch(struct a64_flow *flow)
{
	flow->next = a64_read(flow->reader, flow->path.pc);
	return --flow->budget > 0;
}

void a64_path_start(struct a64_path *path, uint64_t origin)
{
	*path = (struct a64_path){ .pc = origin, .registers[A64_ZERO] = number(0) };
	for (unsigned i = 0; i <= AARCH64_SP; i++)
		path->registers[i] = (struct a64_value){ .kind = A64_SUM, .base = i };
}

struct a64_value a64_path_stack_word(const struct a64_path *path, int32_t offset_from_sp)
{
	return load(path, plus(path->registers[AARCH64_SP], offset_from_sp));
}

void a64_flow_start(struct a64_flow *flow, struct a64_reader *reader, uint64_t origin, int budget)
{
	/* Not cleared as a whole: the waiting paths are large and seldom used. */
	flow->reader = reader;
	flow->budget = budget;
	a64_path_start(&flow->path, origin);
	flow->waiting_count = 0;
	flow->targets[0] = origin;
	flow->target_count = 1;
	fetch(flow);

	/* The size of a large frame is put in a register just before it is added to SP. */
	if (flow->next.operation == A64_ADD_REGISTER && flow->next.target == AARCH64_SP) {
		struct a64_instruction before = a64_read(reader, origin - A64_LENGTH);

		if (before.operation == A64_CONSTANT && before.target == flow->next.second)
			flow->path.registers[before.target] = number(before.operand);
	}
}

bool a64_flow_leave_path(struct a64_flow *flow)
{
	if (!flow->waiting_count)
		return false;
	flow->path = flow->waiting[--flow->waiting_count];
	return fetch(flow);
}

bool a64_flow_step(struct a64_flow *flow)
{
	enum a64_operation operation = flow->next.operation;

	if (operation == A64_BRANCH || operation == A64_JUMP)
		add_path(flow, flow->path.pc + flow->next.operand);
	if (operation >= A64_JUMP || !a64_path_run(&flow->path, &flow->next))
		return a64_flow_leave_path(flow);
	flow->path.pc += A64_LENGTH;
	return fetch(flow);
}

struct a64_value a64_path_slot_of(const struct a64_path *path, unsigned number)
{
	for (size_t i = 0; i < path->save_count; i++)
		if (a64_is_original(path->saves[i].value, number) &&
		    path->saves[i].address.base == AARCH64_SP)
			return path->saves[i].address;
	return unknown;
}
