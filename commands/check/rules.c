#include "commands/check/rules.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "commands/check/code.h"
#include "symbolizer/by_name.h"
#include "unwinders/table.h"

enum {
	MAX_FUNCTIONS = 64,
	MAX_FUNCTION_BYTES = 1 << 20,
};

static const char *const method_names[METHOD_COUNT] = { [METHOD_FP] = "code",
							[METHOD_DWARF] = "dwarf",
							[METHOD_SFRAME] = "sframe",
							[METHOD_GO] = "go" };

/* NULL for the kinds that are a sum and two slots. */
static const char *describe_kind(enum rule_kind kind)
{
	switch (kind) {
	case RULE_ROW:
		return "not flat: the table's whole row is evaluated";
	case RULE_OUTERMOST:
		return "outermost frame";
	case RULE_SIGNAL_RETURN:
		return "the kernel's signal frame is at sp";
	case RULE_FRAME_POINTER:
		return "follow the frame pointer";
	case RULE_GO_SWITCH:
		return "moves between a goroutine's stack and its thread's";
	case RULE_SWITCHING:
		return "between two stacks: no caller";
	case RULE_THUMB:
		return "Thumb code, which is not unwound";
	default:
		return NULL;
	}
}

const char *rule_format(const struct elf_file *file, struct unwind_rule rule,
			char out[RULE_TEXT_SIZE])
{
	bool is_in_link = rule.kind == RULE_FROM_LINK || rule.kind == RULE_FROM_LINK_AND_FP;
	bool is_from_fp = rule.kind == RULE_FROM_FP || rule.kind == RULE_FROM_LINK_AND_FP ||
			  rule.kind == RULE_HANDOVER;
	const char *base = rule.kind == RULE_GO_FRAME && arch_of_file(file)->link ? "sp" : "cfa";
	char pc[32] = "lr", fp[32] = "unchanged";

	if (!is_in_link)
		snprintf(pc, sizeof(pc), "[%s%+d]", base, rule.pc_offset);
	if (rule.fp_offset)
		snprintf(fp, sizeof(fp), "[%s%+d]", base, rule.fp_offset);
	if (describe_kind(rule.kind))
		snprintf(out, RULE_TEXT_SIZE, "%s", describe_kind(rule.kind));
	else
		snprintf(out, RULE_TEXT_SIZE, "cfa=%s%+d pc=%s fp=%s", is_from_fp ? "fp" : "sp",
			 rule.cfa_offset, pc, fp);
	return out;
}

/* A run of instructions that share a rule. */
struct span {
	struct code_range range;
	uint8_t method;
	bool is_corrected;
	char text[RULE_TEXT_SIZE];
};

static void show_span(const struct span *span, json_t *list)
{
	if (span->range.start == span->range.end)
		return;
	if (list)
		json_array_append_new(list, json_pack("{s:o, s:o, s:s, s:s, s:b}", "start",
						      listing_json_address(span->range.start),
						      "end", listing_json_address(span->range.end),
						      "method", method_names[span->method], "rule",
						      span->text, "corrected", span->is_corrected));
	else
		printf("  0x%" PRIx64 "-0x%" PRIx64 "  %-6s  %s%s\n", span->range.start,
		       span->range.end, method_names[span->method], span->text,
		       span->is_corrected ? " (corrected by the code)" : "");
}

static int show_function(const struct elf_file *file, struct unwind_table *table,
			 const struct ranges *thumb, struct code_range function, json_t *list,
			 struct error *err)
{
	struct span span = { 0 };

	for (uint64_t pc = function.start; pc < function.end && elf_file_is_code(file, pc);) {
		struct unwind_rule rule;

		if (!unwind_table_rule(table, pc | ranges_hold(thumb, pc), false, &rule))
			return error_set(err, -ESTALE, "it changed while it was read; try again");

		struct span next = { { pc, pc }, rule.method, rule.flags & RULE_CORRECTED, "" };
		if (strcmp(rule_format(file, rule, next.text), span.text) != 0 ||
		    next.method != span.method || next.is_corrected != span.is_corrected) {
			show_span(&span, list);
			span = next;
		}
		pc += ranges_hold(thumb, pc)			    ? 2 :
		      arch_of_file(file)->classify(file, pc).length ?:
								      1;
		span.range.end = pc;
	}
	show_span(&span, list);
	return 0;
}

int rules_show(struct binary *binary, const char *path, const char *name, json_t *list,
	       struct error *err)
{
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(binary);
	SCOPED(unwind_table) struct unwind_table *table = unwind_table_new(binary, PREFER_AUTO);
	SCOPED(ranges) struct ranges thumb = { 0 };
	struct code_range functions[MAX_FUNCTIONS];

	if (!symbolizer || !table)
		return error_no_memory(err);
	code_add_thumb(&thumb, binary->file);
	code_add_thumb(&thumb, binary->debug.main);

	size_t count = functions_by_name(binary, symbolizer, name, WITH_COLD_PARTS, functions,
					 MAX_FUNCTIONS);
	for (size_t i = 0; i < count; i++) {
		json_t *rules = list ? json_array() : NULL;

		if (list)
			json_array_append_new(list,
					      json_pack("{s:o, s:o, s:o}", "path",
							listing_json_text(path), "function",
							listing_json_text(name), "rules", rules));
		if (functions[i].end - functions[i].start > MAX_FUNCTION_BYTES)
			return error_set(err, -EFBIG, "'%s' is larger than 1 MiB", name);
		if (!list)
			listing_line("%s in %s", name, path);

		int rc = show_function(binary->file, table, &thumb, functions[i], rules, err);
		if (rc < 0)
			return rc;
	}
	return (int)count;
}
