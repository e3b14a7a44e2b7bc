/*
 * The memory of a small JVM, laid out as one version of HotSpot would, and a reader of it.
 * An image holds no pointers of this process, so it can be copied.
 */
#pragma once

#include <elf.h>

#include "runtimes/hotspot/stack.h"

#define MOCK_BASE UINT64_C(0x7f0000000000)
#define MOCK_HEAP (MOCK_BASE + MOCK_BYTES / 2) /* The upper half is the code heap. */

enum {
	MOCK_BYTES = 64 << 10,
	MOCK_STACK_BYTES = 512,
	MAX_MOCK_FIELDS = 2048,
	MOCK_CALL_BCI = 2, /* Of the one call in each method. */
};

struct mock_image {
	unsigned version;
	unsigned machine; /* EM_X86_64 or EM_AARCH64. */
	uint64_t next_data; /* Set either back to use addresses again. */
	uint64_t next_block;
	uint32_t compile_id;
	/* The addresses of its counters. */
	uint64_t loads;
	uint64_t unloads;
	uint64_t compilations;
	uint64_t collections;
	uint64_t heap; /* Its `CodeHeap`. */
	uint64_t segment_map;

	/* mock_add_thread sets these addresses. */
	uint64_t registers; /* A word for each DWARF number. */
	uint64_t stack;
	uint64_t compiled_code;

	/* Where numbers have been written, so that a fuzzer can aim at them. */
	size_t field_count;
	struct memory_piece fields[MAX_MOCK_FIELDS];
	uint8_t bytes[MOCK_BYTES];
};

/* Makes a JVM that has started, and has no classes or code. */
void mock_image_init(struct mock_image *image, unsigned version, unsigned machine);

static inline uint8_t *mock_bytes(struct mock_image *image, uint64_t address)
{
	return image->bytes + (address - MOCK_BASE);
}

uint64_t mock_add_bytes(struct mock_image *image, const void *bytes, size_t size);
void mock_put(struct mock_image *image, uint64_t address, size_t size, uint64_t value);
/* `name` is like "Klass::_name". A variable has an object of 0. Versions without it ignore this. */
void mock_set(struct mock_image *image, uint64_t object, const char *name, uint64_t value);
/* Adds one to a counter. */
void mock_count(struct mock_image *image, uint64_t counter);

struct mock_method {
	const char *class_name;
	const char *name;
	const char *callee; /* The name of the method that it calls; or NULL. */
	const uint8_t *lines; /* In HotSpot's form, without the last zero; or NULL. */
	size_t line_bytes;
	uint64_t loader;
};

/*
 * Takes the name of the loader's own class, or NULL for the JVM's first loader. Those of earlier
 * calls leave the JVM's list.
 */
uint64_t mock_add_loader(struct mock_image *image, const char *class_name, bool is_for_one_class);

/* Returns the address of its `Method`. Each has a class of its own. */
uint64_t mock_add_method(struct mock_image *image, struct mock_method method);

struct mock_blob {
	const char *name;
	const void *code;
	size_t code_bytes;
	uint32_t frame_bytes;
	/* The rest is of nmethods. They have one safepoint, unless its offset is 0. */
	uint64_t method;
	uint64_t inlined_method; /* At the safepoint; or 0. */
	uint32_t safepoint;
};

/* Returns the address of its code. */
uint64_t mock_add_blob(struct mock_image *image, struct mock_blob blob);
/* As the JVM does, it leaves the blob's own bytes. The next blob will take its place. */
void mock_free_last_blob(struct mock_image *image, uint64_t code);

/* Adds a thread that is in a stub, below a compiled and an interpreted frame. */
void mock_add_thread(struct mock_image *image);
#define MOCK_THREAD_STACK \
	"native;entry;shop.Main.main:10;shop.Cart.total:10;shop.Item.price:10;arraycopy;"

/* Make it static, as it is large and keeps its cache. Fill in the image, and call mock_jvm_init. */
struct mock_jvm {
	struct mock_image image;
	int failure; /* What each request returns. */
	size_t request_count;
	void (*before_request)(struct mock_jvm *mock);

	struct page_cache *cache;
	struct jvm jvm;
	struct jvm_stack stack;
	struct unwound_stack unwound;
};

void mock_jvm_init(struct mock_jvm *mock);
void mock_jvm_forget_pages(struct mock_jvm *mock);

/* The snapshot borrows `stack`, which gets a copy of the thread's. */
struct snapshot mock_snapshot(struct mock_image *image, uint8_t stack[MOCK_STACK_BYTES]);

/* Unwinds and names a sample as the pipeline does. Returns the JVM's state. */
int mock_jvm_sample(struct mock_jvm *mock, const struct snapshot *snapshot, uint64_t time_ns);

/* Returns the frames of the last sample, from the root, as text on the heap. */
char *mock_jvm_describe(struct mock_jvm *mock);
