/* Finds the compiled code that holds an address, by searching V8's heap back to its header. */
#pragma once

#include "bpf/v8_code.h"

enum {
	V8_HEAP_PAGE_BYTES = 256 << 10,
	V8_PAGE_HEADER_WORDS = 16,
	V8_FIRST_WITH_PAGE_METADATA = 12,
	V8_CODE_ALIGNMENT = 32,
	V8_MAX_CODE_BYTES = 16 << 20,
	V8_CODE_RANGE_BYTES = 512 << 20,
	V8_SEARCH_WINDOW_BYTES = 2048,
	/* A page has 128 windows, and each false header takes another search. */
	V8_MAX_HEADER_SEARCHES = 192,
};

/* All code of one isolate is in one range. */
INLINED bool v8_is_near(__u64 address, __u64 other)
{
	return address - other + V8_CODE_RANGE_BYTES < 2ULL * V8_CODE_RANGE_BYTES;
}

/* The header of one of the heap's pages holds addresses within that page. */
WALK_STEP int v8_is_heap_page(struct runtime_walk *walk, __u64 page)
{
	if (!walk || page == walk->v8.other_page)
		return false;
	if (page == walk->v8.heap_page)
		return true;

	/* From V8 12 on, the page only points to its header, with its second word. */
	__u64 header = page;
	if (V8_LAYOUT(walk)->version >= V8_FIRST_WITH_PAGE_METADATA &&
	    !v8_read(walk, page + sizeof(__u64), &header, sizeof(header)))
		header = 0;

	bool is_read = may_be_pointer(header) && v8_read(walk, header, walk->object_bytes,
							 V8_PAGE_HEADER_WORDS * sizeof(__u64));
	for (__u64 i = 0; is_read && i < V8_PAGE_HEADER_WORDS; i++) {
		if (v8_word(walk, i * sizeof(__u64)) - page <= V8_HEAP_PAGE_BYTES) {
			walk->v8.heap_page = page;
			return true;
		}
	}
	walk->v8.other_page = page;
	return false;
}

/* Whether the code that was met last has an instruction at the address. */
INLINED bool v8_code_holds(const struct runtime_walk *walk, __u64 address)
{
	return address - walk->v8.code.header - V8_LAYOUT(walk)->header_bytes < walk->v8.code.size;
}

/* A header begins with its map or, while the code is being moved, with the address of the copy. */
WALK_STEP int v8_may_be_header(struct runtime_walk *walk, __u64 word, __u64 address, __u64 last)
{
	if (address > last)
		return false;
	if (may_be_pointer(word))
		return v8_is_near(word, address);
	return walk && v8_type_of_map(walk, word) == V8_LAYOUT(walk)->header_type;
}

/*
 * Searches one window, from `below` downwards, and moves `below` past what it has seen. Returns a
 * possible header, or 0.
 */
WALK_STEP __u64 v8_seek_header(struct runtime_walk *walk)
{
	if (!walk)
		return 0;

	__u64 address = walk->v8.below, start = address - address % V8_SEARCH_WINDOW_BYTES;
	__u64 phase = -V8_LAYOUT(walk)->header_bytes & (V8_CODE_ALIGNMENT - 1);
	walk->v8.below = 0;
	if (!v8_read(walk, start, walk->frame_bytes + WINDOW_BYTES, V8_SEARCH_WINDOW_BYTES))
		return 0;
	for (__u64 end = V8_SEARCH_WINDOW_BYTES; end > 0; end -= V8_CODE_ALIGNMENT) {
		__u64 offset = end - V8_CODE_ALIGNMENT + phase;
		__u64 word =
			copied_word(walk->frame_bytes, WINDOW_BYTES + offset, FRAME_ROOM_BYTES);

		/* Few instructions have two zero bytes where a pointer has. */
		if (word < USER_ADDRESS_END &&
		    v8_may_be_header(walk, word, start + offset, address)) {
			walk->v8.below = start + offset - 1;
			return start + offset;
		}
	}
	walk->v8.below = start - 1;
	return 0;
}

/* Large code has a page to itself that is as long as it needs. Returns its start, or 0. */
WALK_STEP __u64 v8_find_large_page(struct runtime_walk *walk, __u64 page)
{
	for (int i = 1; i < V8_MAX_CODE_BYTES / V8_HEAP_PAGE_BYTES; i++) {
		page -= V8_HEAP_PAGE_BYTES;
		if (v8_is_heap_page(walk, page))
			return page;
	}
	return 0;
}

/*
 * Loads the last code that begins between `search_end` and `below`. Both are in memory, so that the
 * verifier finds each turn of the loop alike.
 */
INLINED bool v8_load_last_code(struct runtime_walk *walk)
{
	/* An instruction's operand can look like a header, and then does not load. */
	for (int i = 0; i < V8_MAX_HEADER_SEARCHES && walk->v8.below >= walk->v8.search_end; i++)
		if (v8_load_code(walk, v8_seek_header(walk)))
			return true;
	return false;
}

/* Makes the code that holds the address the one that was met last. Returns false if none does. */
WALK_STEP int v8_find_code(struct runtime_walk *walk, __u64 address)
{
	if (!walk)
		return false;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	struct v8_walk *v8 = &walk->v8;
	__u64 page = address - address % V8_HEAP_PAGE_BYTES, end = page + V8_HEAP_PAGE_BYTES;
	if (address - walk->runtime.bias - layout->text_vaddr < layout->text_bytes ||
	    !may_be_pointer(page))
		return false;

	/*
	 * A hint is how far below `end` the header was the last time, though it may be of other
	 * code. If the page has no header, all of it is one piece of large code or none, and has
	 * one hint.
	 */
	bool has_header = v8_is_heap_page(walk, page);
	__u64 hash = mix_word(walk->head.keying.seed, has_header ? address / 128 : page);
	__u32 *hint = walk_code_hint(walk, hash), is_no_code = hash >> 32 | V8_MAX_CODE_BYTES * 2;
	if (!hint || *hint == is_no_code)
		return false;
	if (*hint - 1 < V8_MAX_CODE_BYTES && v8_load_code(walk, end - *hint) &&
	    v8_code_holds(walk, address))
		return true;

	v8->search_end = has_header ? page : v8_find_large_page(walk, page) ?: end;
	v8->below = has_header ? address : v8->search_end + V8_HEAP_PAGE_BYTES - 1;
	if (v8->search_end < end && v8_load_last_code(walk) && v8_code_holds(walk, address)) {
		*hint = end - v8->code.header;
		return true;
	}
	if (v8->search_end + V8_HEAP_PAGE_BYTES != end && v8->reads < V8_MAX_READS)
		*hint = is_no_code;
	return false;
}
