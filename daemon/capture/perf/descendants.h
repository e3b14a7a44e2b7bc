/*
 * The target processes and their descendants, where no BPF hook follows forks. The supervisor keeps
 * the set from perf's records, and the opener sees it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct descendants;
struct error;

int descendants_new(struct descendants **out, struct error *err);
void descendants_free(struct descendants *set);

/* A process that later gets the same PID is not in the set. */
void descendants_add(struct descendants *set, uint32_t pid);
bool descendants_has(const struct descendants *set, uint32_t pid);

/* From now on, a fork by any of them makes the descriptor readable. */
int descendants_follow(struct descendants *set, struct error *err);
int descendants_fd(const struct descendants *set);
void descendants_update(struct descendants *set);
/* For a child that must not change the set. Returns 0 or -1, as mprotect does. */
int descendants_protect(struct descendants *set);
