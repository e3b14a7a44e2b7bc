/* Finding one's way in /proc. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>

/* Opens /proc/ID/NAME. Returns a descriptor or -errno. */
int proc_open(uint32_t id, const char *name, int flags);

/* Opens for reading the file behind a descriptor with O_PATH. Returns as proc_open does. */
int proc_reopen(int handle);

/* Reads a file of one thread into `out`, and returns that. Gives "" if it cannot be read. */
char *proc_thread_text(uint32_t tid, const char *name, char *out, size_t size);

/* Returns the next entry that is a number, or 0 at the end. Takes NULL as an empty directory. */
uint32_t proc_next_id(DIR *directory);

/* Returns a thread of the process that has not exited, or 0. */
uint32_t proc_live_thread(uint32_t pid, uint32_t sampled_tid);

/* Returns the number on the early line of /proc/ID/NAME that begins with `field`, or 0. */
uint32_t proc_number(uint32_t id, const char *name, const char *field);

struct proc_stat {
	uint64_t start_boot_ns; /* By CLOCK_BOOTTIME, to a tick. */
	uint64_t initial_sp;
	uint32_t thread_count;
	bool is_zombie; /* Of its first thread. */
};

bool proc_read_stat(uint32_t pid, struct proc_stat *out);
