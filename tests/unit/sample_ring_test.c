/* Files in memory stand in for the kernel's rings, so that one CPU can fill many. */
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/capture/bpf/sample_ring.h"
#include "tests/unit/support/unit.h"

enum {
	MIB = 1 << 20,
	RECORD_BYTES = BPF_RINGBUF_HDR_SZ + sizeof(struct sample),
};

static const struct plan_case {
	const char *name;
	unsigned rate_hz, cpus, count, ring_mib;
} plans[] = {
	{ "a small host has one ring", 99, 2, 1, 4 },
	{ "the size follows the rate", 9999, 2, 1, 128 },
	{ "and the CPUs", 999, 8, 1, 32 },
	{ "a ninth CPU brings a second ring", 999, 9, 2, 32 },
	{ "128 CPUs", 99, 128, 16, 4 },
	{ "128 CPUs at a high rate", 999, 128, 16, 32 },
	{ "past the last ring, rings grow", 99, 1024, 32, 16 },
	{ "one ring has a limit", 99999, 8, 1, 256 },
	{ "and so have all", 99999, 128, 16, 64 },
};

static void check_plan(void **state)
{
	const struct plan_case *want = *state;
	struct ring_set set = ring_set_plan(want->rate_hz, want->cpus);

	assert_int_equal(set.count, want->count);
	assert_int_equal(set.ring_bytes, want->ring_mib * MIB);
}

static void write_record(int fd, size_t index, uint32_t flags, uint64_t time_ns)
{
	uint64_t record[] = { sizeof(struct sample) | flags, time_ns };

	assert_int_equal(
		pwrite(fd, record, sizeof(record), 2L * getpagesize() + index * RECORD_BYTES),
		sizeof(record));
}

static void fill(int fd, const uint64_t *times_ns, size_t count)
{
	uint64_t produced = count * RECORD_BYTES;

	for (size_t i = 0; i < count; i++)
		write_record(fd, i, 0, times_ns[i]);
	assert_int_equal(pwrite(fd, &produced, sizeof(produced), getpagesize()), sizeof(produced));
}

static void append_digit(void *digits, const void *record, size_t size)
{
	assert_int_equal(size, sizeof(struct sample));
	*(uint64_t *)digits = *(uint64_t *)digits * 10 + ((const struct sample *)record)->time_ns;
}

static void rings_are_merged_by_time_and_wait_for_a_half_written_record(void **state)
{
	struct ring_set set = ring_set_plan(99, 4 * CPUS_PER_RING);
	struct sample_ring *reader;
	uint64_t digits = 0;

	for (size_t i = 0; i < set.count; i++) {
		set.fds[i] = memfd_create("ring", MFD_CLOEXEC);
		assert_int_equal(ftruncate(set.fds[i], 3L * set.ring_bytes), 0);
	}
	fill(set.fds[0], (uint64_t[]){ 2, 3, 7 }, 3);
	fill(set.fds[2], (uint64_t[]){ 1, 9, 4, 8 }, 4);
	fill(set.fds[3], (uint64_t[]){ 5, 6 }, 2);
	write_record(set.fds[2], 1, BPF_RINGBUF_DISCARD_BIT, 9);
	write_record(set.fds[2], 2, BPF_RINGBUF_BUSY_BIT, 4);
	assert_int_equal(sample_ring_new(&set, &reader, NULL), 0);

	assert_int_equal(sample_ring_read(reader, append_digit, &digits), 2);
	assert_int_equal(digits, 1);
	write_record(set.fds[2], 2, 0, 4);
	assert_true(sample_ring_read(reader, append_digit, &digits) > 8);
	assert_int_equal(digits, 12345678);

	sample_ring_free(reader);
	close(set.fds[0]);
	ring_set_close(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rings_are_merged_by_time_and_wait_for_a_half_written_record),
	};

	return RUN_TABLE(plans, check_plan) + RUN_TESTS(tests);
}
