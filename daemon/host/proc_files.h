/* Finding one's way in /proc. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "bpf/sample.h"

enum {
	PROC_STAT_BYTES = 2048
};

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

/* Returns the inode number of the thread's mount namespace; 0 if it is exiting or gone. */
uint32_t proc_mount_namespace(uint32_t tid);

/* From /proc/ID/status. All is zero if the thread is gone. */
struct proc_status {
	uint32_t pid;
	uint32_t parent;
	uint32_t tracer;
	uint32_t inner_pid; /* As the process itself knows it. */
	uint32_t uid;
	uint32_t file_uid; /* Owns the files that it makes. */
	uint64_t sleeps;
};

struct proc_status proc_read_status(uint32_t id);
/* Takes NULL as an empty file. */
struct proc_status proc_parse_status(FILE *file);

/* From a thread's stat file. All is zero if the thread is gone. */
struct proc_stat {
	char name[SAMPLE_NAME_SIZE];
	char state;
	uint32_t flags; /* The kernel's PF_*. */
	uint32_t thread_count;
	uint64_t start_boot_ns; /* By CLOCK_BOOTTIME, to a tick. */
	uint64_t initial_sp;
};

struct proc_stat proc_read_stat(uint32_t tid);
struct proc_stat proc_parse_stat(const char *text);

/* Tells who a process is, as BPF would. `tid` is one of its threads that has not exited. */
struct sample_task proc_identify(uint32_t pid, uint32_t tid);
