#include "daemon/pipeline/kernel_names.h"

#include <string.h>

#include "base/scoped.h"

#define KERNEL "[kernel]"
#define OTHER_ABI_PREFIX "__ia32_sys_"

enum {
	MAX_HOOK_FRAMES = 8
};

/* Locations are keyed by name and not by address, since addresses get reused. */
enum key_kind {
	KEY_HIDDEN,
	KEY_UNKNOWN,
	KEY_ADDED_NAME,
	KEY_NAME_HASH,
	KEY_ALIAS_HASH,
};

static bool shows_addresses(const struct target_access *access)
{
	SCOPED(stream)
	FILE *kallsyms =
		target_open_stream(access, &(struct file_request){ .kind = FILE_KALLSYMS });
	char line[1024];

	while (kallsyms && fgets(line, sizeof(line), kallsyms))
		if (strstr(line, " T "))
			return strtoull(line, NULL, 16) != 0;
	return false;
}

void kernel_names_init(struct kernel_names *names, struct locations *locations,
		       const struct target_access *access)
{
	*names = (struct kernel_names){
		.locations = locations,
		.access = access,
		.is_hidden = !shows_addresses(access),
		.event_count_fd =
			target_open(access, &(struct file_request){ .kind = FILE_UEVENT_COUNT }),
	};
}

/* Each loading or unloading of a module is a uevent. This reads once for each batch of samples. */
static void notice_module_changes(struct kernel_names *names, uint64_t time_ns)
{
	char text[32] = "";

	if (time_ns < names->events_checked_ns)
		return;
	names->events_checked_ns = clock_ns(CLOCK_MONOTONIC);

	bool is_read = pread(names->event_count_fd, text, sizeof(text) - 1, 0) > 0;
	uint64_t count = strtoull(text, NULL, 10);
	if (!is_read || count != names->event_count)
		kernel_symbols_forget_modules(&names->symbols);
	names->event_count = count;
}

/* One request has all that a stack lacks, up to the limit of a batch. */
static void ask_kernel(struct kernel_names *names, uint64_t address, const uint64_t *callers,
		       size_t caller_count)
{
	struct kernel_name batch[KERNEL_NAME_BATCH];
	size_t asked = 0;

	for (size_t i = 0; i < caller_count && asked < KERNEL_NAME_BATCH - 1; i++)
		if (!kernel_symbols_find(&names->symbols, callers[i] - 1))
			batch[asked++] = (struct kernel_name){ .address = callers[i] - 1 };
	/* Last, so that it stays if the table fills and starts again. */
	batch[asked++] = (struct kernel_name){ .address = address };
	if (!names->access->name_kernel_code(names->access->context, batch, asked))
		return;
	for (size_t i = 0; i < asked; i++) {
		batch[i].text[KERNEL_NAME_SIZE - 1] = '\0';
		kernel_symbols_add(&names->symbols, batch[i].address, batch[i].text);
	}
}

static uint32_t find_or_add(struct kernel_names *names, enum key_kind kind, uint64_t value,
			    const char *text, enum name_gap gap)
{
	struct location_key key = { SPACE_KERNEL, .address = kind, .variant = value };

	return locations_add(names->locations, key, KERNEL,
			     (struct location_name){ text, FRAME_KERNEL, gap });
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The result lasts until the next call. */
static const struct kernel_symbol *find_symbol(struct kernel_names *names, uint64_t address,
					       const uint64_t *callers, size_t caller_count)
{
	const struct kernel_symbol *symbol = kernel_symbols_find(&names->symbols, address);

	if (!symbol) {
		ask_kernel(names, address, callers, caller_count);
		symbol = kernel_symbols_find(&names->symbols, address);
	}
	return symbol && symbol->name ? symbol : NULL;
}

static const char *name_of(const struct kernel_names *names, const struct kernel_symbol *symbol)
{
	return symbol ? intern_string(&names->symbols.names, symbol->name) : "";
}

/* A system call with no arguments has one function for both ABIs, and the kernel says ia32. */
static uint32_t location_of_shared_call(struct kernel_names *names, struct kernel_symbol symbol,
					const uint64_t *callers, size_t caller_count)
{
	char own[KERNEL_NAME_SIZE], alias[KERNEL_NAME_SIZE];

	snprintf(own, sizeof(own), "%s", name_of(names, &symbol));
	snprintf(alias, sizeof(alias), "__x64_sys_%s",
		 name_of(names, &symbol) + strlen(OTHER_ABI_PREFIX));
	const char *caller =
		name_of(names, find_symbol(names, callers[0] - 1, callers + 1, caller_count - 1));
	if (strstr(caller, "64"))
		return find_or_add(names, KEY_ALIAS_HASH, symbol.name_hash, alias, NAME_KNOWN);
	return find_or_add(names, KEY_NAME_HASH, symbol.name_hash, own, NAME_KNOWN);
}

static bool is_arm_entry_stub(const char *name)
{
	return starts_with(name, "el1h_64_") && !strstr(name, "_handler");
}

/* Fills in a location for each address. Both start with the leaf. */
static void find_locations(struct kernel_names *names, const uint64_t *addresses, size_t count,
			   uint64_t time_ns, uint32_t *out)
{
	bool is_return_address = false;

	for (size_t i = 0; i < count; i++) {
		uint64_t address = addresses[i] - is_return_address;
		const uint64_t *callers = addresses + i + 1;
		size_t caller_count = count - i - 1;

		uint32_t added = jit_symbols_find(&names->added_code, address, time_ns);
		const struct kernel_symbol *symbol =
			added ? NULL : find_symbol(names, address, callers, caller_count);
		const char *name = name_of(names, symbol);

		/* Under an interrupt's entry stub, the address is where the kernel was. */
		is_return_address = !starts_with(name, "asm_") && !is_arm_entry_stub(name);
		if (added)
			out[i] = find_or_add(names, KEY_ADDED_NAME, added,
					     intern_string(&names->added_code.names, added),
					     NAME_KNOWN);
		else if (!symbol)
			out[i] = find_or_add(names, KEY_UNKNOWN, 0, KERNEL, NAME_NO_SYMBOL);
		else if (caller_count && starts_with(name, OTHER_ABI_PREFIX))
			out[i] = location_of_shared_call(names, *symbol, callers, caller_count);
		else
			out[i] = find_or_add(names, KEY_NAME_HASH, symbol->name_hash, name,
					     NAME_KNOWN);
	}
}

/* Returns how many of the innermost frames are only the scheduler's way to cairn's hooks. */
static size_t count_hook_frames(const struct profile *profile, const uint32_t *locations,
				size_t count)
{
	size_t hook_frames = 0;

	for (size_t i = 0; i < count && i < MAX_HOOK_FRAMES; i++) {
		const char *name = profile_string(
			profile,
			profile_frame(profile, profile_location(profile, locations[i])->frame)
				->name);

		if (strcmp(name, "__schedule") == 0 || strcmp(name, "schedule_tail") == 0)
			return i + 1;
		if (strcmp(name, "try_to_wake_up") == 0)
			return i;
		if (starts_with(name, "finish_task_switch") || strstr(name, "_sched_waking"))
			hook_frames = i + 1;
	}
	return hook_frames;
}

/*
 * An Arm kernel walks its frame records, and so passes over the caller of a function that has none
 * yet. A link that leads back into the leaf is only left from one of the leaf's own calls.
 */
static size_t add_link(struct kernel_names *names, const struct sample *sample,
		       const uint64_t *addresses, size_t count, uint32_t *locations)
{
	const uint64_t with_link[] = { addresses[0], sample->kernel_link, addresses[1] };
	uint32_t found[3];

	if (with_link[1] == with_link[2])
		return count;
	find_locations(names, with_link, 3, sample->time_ns, found);
	if (found[1] == found[0])
		return count;
	memmove(locations + 2, locations + 1, (count - 1) * sizeof(*locations));
	locations[1] = found[1];
	return count + 1;
}

static bool is_bpf_program(const struct profile *profile, uint32_t location)
{
	uint32_t frame = location ? profile_location(profile, location)->frame : 0;

	return frame && starts_with(profile_string(profile, profile_frame(profile, frame)->name),
				    "bpf_prog_");
}

uint32_t kernel_names_add_frames(struct kernel_names *names, uint32_t stack,
				 const struct sample_view *view)
{
	const struct sample *sample = view->sample;
	const uint64_t *addresses = view->sections[SECTION_KERNEL_STACK].payload;
	size_t count = view->sections[SECTION_KERNEL_STACK].size / sizeof(*addresses);
	bool is_of_hook = sample->flags & (SAMPLE_IS_WAIT | SAMPLE_IS_WAKING);
	struct profile *profile = names->locations->profile;
	uint32_t locations[SAMPLE_MAX_KERNEL_FRAMES + 1];

	if (names->is_hidden)
		return profile_add_stack(
			profile, stack,
			find_or_add(names, KEY_HIDDEN, 0, KERNEL, NAME_KERNEL_HIDDEN));
	if (count == 0)
		return 0;

	notice_module_changes(names, sample->time_ns);
	find_locations(names, addresses, count, sample->time_ns, locations);
	if (sample->kernel_link && count > 1)
		count = add_link(names, sample, addresses, count, locations);
	/* The kernel finds no caller in a BPF program's first and last instructions. */
	if (count == 1 && is_bpf_program(profile, locations[0]))
		locations[count++] = find_or_add(names, KEY_UNKNOWN, 0, KERNEL, NAME_NO_SYMBOL);
	for (size_t end = is_of_hook ? count_hook_frames(profile, locations, count - 1) : 0;
	     count-- > end;) {
		stack = profile_add_stack(profile, stack, locations[count]);
		if (!stack)
			break;
	}
	return stack;
}
