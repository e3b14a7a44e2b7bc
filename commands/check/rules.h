/* Flat unwind rules, written out. */
#pragma once

#include "binary/binary.h"
#include "commands/shared/listing.h"
#include "unwinders/rule.h"

enum {
	RULE_TEXT_SIZE = 128
};

/* Returns `out`. */
const char *rule_format(const struct elf_file *file, struct unwind_rule rule,
			char out[RULE_TEXT_SIZE]);

/*
 * Shows the rules of each function of that name: it adds them to `list` or, if that is NULL, prints
 * them. Returns how many functions there are, or -errno.
 */
int rules_show(struct binary *binary, const char *path, const char *name, json_t *list,
	       struct error *err);
