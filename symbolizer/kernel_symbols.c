#include "symbolizer/kernel_symbols.h"

#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/cursor.h"

enum {
	MAX_SYMBOLS = 16 << 10,
	MAX_NAME_SIZE = 256,
};

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
	vector_deinit(&symbols->sorted);
	intern_deinit(&symbols->names);
	*symbols = (struct kernel_symbols){ 0 };
}

/* These name a function's preamble, or are an alias for early boot. */
static const char *without_prefix(const char *name)
{
	static const char *const prefixes[] = { "__pfx_", "__cfi_", "__pi_" };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return name + strlen(prefixes[i]);
	return name;
}

/* With no range in the text, because it was cut or has no name, the symbol is one byte long. */
static struct kernel_symbol parse(struct intern_table *names, uint64_t address, const char *text)
{
	struct kernel_symbol symbol = { .start = address, .size = 1 };
	size_t length = strcspn(text, "+");
	char buffer[MAX_NAME_SIZE];

	if (length == 0 || text[0] == '0')
		return symbol;
	snprintf(buffer, sizeof(buffer), "%.*s", (int)length, text);
	const char *name = without_prefix(buffer);
	symbol.name = intern_add(names, name);
	symbol.name_hash = XXH3_64bits(name, strlen(name));

	struct cursor cur = cursor_over(text + length, strlen(text + length));
	cursor_expect(&cur, "+0x");
	uint64_t offset = cursor_digits(&cur, 16);
	cursor_expect(&cur, "/0x");
	uint64_t size = cursor_digits(&cur, 16);
	if (cur.failed || offset >= size || offset > address || size > UINT32_MAX)
		return symbol;

	symbol.start = address - offset;
	symbol.size = size;
	symbol.is_lasting = !cursor_remaining(&cur) && strncmp(name, "bpf_prog_", 9) != 0;
	return symbol;
}

static size_t count_up_to(const struct kernel_symbols *symbols, uint64_t address)
{
	return count_keys_up_to(symbols->sorted.items, symbols->sorted.count,
				sizeof(struct kernel_symbol), address);
}

void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t address, const char *text)
{
	if (kernel_symbols_find(symbols, address))
		return;
	if (symbols->sorted.count >= MAX_SYMBOLS || symbols->names.count >= MAX_SYMBOLS)
		kernel_symbols_deinit(symbols);
	if (!vector_reserve(&symbols->sorted, symbols->sorted.count + 1))
		return;

	/* What starts inside the new symbol is out of date. */
	struct kernel_symbol symbol = parse(&symbols->names, address, text);
	struct kernel_symbol *items = symbols->sorted.items;
	size_t first = symbol.start ? count_up_to(symbols, symbol.start - 1) : 0;
	size_t end = first;
	while (end < symbols->sorted.count && items[end].start - symbol.start < symbol.size)
		end++;

	memmove(items + first + 1, items + end, (symbols->sorted.count - end) * sizeof(*items));
	items[first] = symbol;
	symbols->sorted.count += first + 1 - end;
}

void kernel_symbols_forget_modules(struct kernel_symbols *symbols)
{
	size_t kept = 0;

	for (size_t i = 0; i < symbols->sorted.count; i++)
		if (symbols->sorted.items[i].is_lasting)
			symbols->sorted.items[kept++] = symbols->sorted.items[i];
	symbols->sorted.count = kept;
}

const struct kernel_symbol *kernel_symbols_find(const struct kernel_symbols *symbols,
						uint64_t address)
{
	size_t count = count_up_to(symbols, address);
	const struct kernel_symbol *symbol = count ? &symbols->sorted.items[count - 1] : NULL;

	return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}
