/*
 * Finds where the current process has loaded a binary, as a debugger does: from the program's own
 * headers to the loader's list of libraries. Only the address of the binary's dynamic section is
 * known. The functions are global so that the verifier checks each loop once.
 */
#pragma once

#include <linux/auxvec.h>
#include <linux/elf.h>

#include "bpf/draft.bpf.h"

#define NOT_LOADED (~0ULL)

enum {
	MAX_AUXILIARY_ENTRIES = 20, /* The two that are needed come early. */
	MAX_PROGRAM_HEADERS = 16,
	MAX_DYNAMIC_ENTRIES = 128,
	MAX_LIBRARIES = 256,
};

/* How <link.h>'s struct link_map begins. */
struct library_link {
	__u64 bias;
	__u64 name;
	__u64 dynamic_address;
	__u64 next;
};

GLOBAL_FUNCTION __u64 auxiliary_value(__u64 type)
{
	const unsigned long *vector = bpf_get_current_task_btf()->mm->saved_auxv;
	__u64 entry[2];

	for (__u64 i = 0; i < MAX_AUXILIARY_ENTRIES; i++)
		if (bpf_probe_read_kernel(entry, sizeof(entry), vector + 2 * i) == 0 &&
		    entry[0] == type)
			return entry[1];
	return 0;
}

/* Returns 0 if the program has no such segment. */
GLOBAL_FUNCTION __u64 segment_vaddr(__u64 headers, __u64 count, __u32 type)
{
	Elf64_Phdr header;

	for (__u64 i = 0; i < MAX_PROGRAM_HEADERS; i++) {
		barrier_var(count);
		if (i >= count || bpf_probe_read_user(&header, offsetof(Elf64_Phdr, p_paddr),
						      (Elf64_Phdr *)headers + i) != 0)
			break;
		if (header.p_type == type)
			return header.p_vaddr;
	}
	return 0;
}

/* The loader puts the address of its struct r_debug in the program's DT_DEBUG. */
GLOBAL_FUNCTION __u64 find_loader_state(__u64 dynamic_address)
{
	Elf64_Dyn entry;

	for (__u64 i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
		if (bpf_probe_read_user(&entry, sizeof(entry), (Elf64_Dyn *)dynamic_address + i) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == DT_DEBUG)
			return entry.d_un.d_ptr;
	}
	return 0;
}

GLOBAL_FUNCTION __u64 find_library(__u64 first, __u64 dynamic_vaddr)
{
	struct library_link link = { .next = first };

	for (int i = 0; i < MAX_LIBRARIES; i++) {
		if (bpf_probe_read_user(&link, sizeof(link), (void *)link.next) != 0)
			break;
		if (link.dynamic_address - link.bias == dynamic_vaddr)
			return link.bias;
	}
	return NOT_LOADED;
}

/* Returns the binary's bias, or NOT_LOADED. */
GLOBAL_FUNCTION __u64 find_loaded_binary(__u64 dynamic_vaddr)
{
	__u64 headers = auxiliary_value(AT_PHDR), count = auxiliary_value(AT_PHNUM);
	__u64 headers_vaddr = segment_vaddr(headers, count, PT_PHDR);
	__u64 own_dynamic_vaddr = segment_vaddr(headers, count, PT_DYNAMIC);
	__u64 bias = headers - headers_vaddr;

	if (!headers_vaddr)
		return NOT_LOADED;
	if (own_dynamic_vaddr == dynamic_vaddr)
		return bias;

	/* In struct r_debug, the list follows a version. */
	__u64 loader = find_loader_state(bias + own_dynamic_vaddr);
	return loader ? find_library(read_pointer(USER_MEMORY, loader + sizeof(__u64)),
				     dynamic_vaddr) :
			NOT_LOADED;
}
