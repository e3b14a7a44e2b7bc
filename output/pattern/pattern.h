/*
 * Extended regular expressions, with the meaning that glibc gives them in the C locale.
 *
 * glibc's own regcomp and regexec overflow the stack on some patterns, and take hours or gigabytes
 * on others. They cannot be stopped safely, and in `record` they would take the recording with
 * them. This matcher counts its work, and gives up when that is out of proportion to the text.
 */
#pragma once

struct error;
struct pattern;

/* Fails with -EINVAL for bad syntax, and with -E2BIG for a pattern that is too large to run. */
int pattern_new(const char *text, struct pattern **out, struct error *err);
void pattern_free(struct pattern *pattern);

/* Returns 1 if the pattern matches somewhere in the name, 0 if not, -E2BIG or -ENOMEM. */
int pattern_find(struct pattern *pattern, const char *name, struct error *err);
