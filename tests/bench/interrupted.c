/*
 * Spins on the clock below 16 KiB of stack, and prints the median gap, in nanoseconds, among those
 * that recur at the sampler's period. Usage: interrupted RATE touched|untouched [empty]
 * With "empty" it samples itself, with a BPF program that does nothing.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/bench/empty_program.h"
#include "tests/fixtures/spin.h"

enum {
	STACK_BYTES = 16 << 10,
	SPIN_MS = 500,
	MIN_GAP_NS = 500,
	JITTER_NS = 15000,
	MAX_GAPS = 1 << 16,
};

static struct gap {
	uint64_t start_ns;
	uint64_t length_ns;
} gaps[MAX_GAPS];
static uint64_t lengths_ns[MAX_GAPS];

static void attach_empty_program(uint64_t period_ns)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = period_ns };
	int program = load_empty_program(BPF_PROG_TYPE_PERF_EVENT);
	int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);

	if (program < 0 || event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) != 0)
		err(1, "attaching the empty program");
}

static FRAME size_t find_gaps(void)
{
	uint64_t last_ns = clock_ns(CLOCK_MONOTONIC), end_ns = last_ns + SPIN_MS * NS_PER_MS;
	size_t count = 0;

	while (last_ns < end_ns && count < MAX_GAPS) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		if (now_ns - last_ns > MIN_GAP_NS)
			gaps[count++] = (struct gap){ last_ns, now_ns - last_ns };
		last_ns = now_ns;
	}
	return count;
}

static FRAME size_t below_stack(bool is_touched)
{
	char room[STACK_BYTES];

	if (is_touched)
		memset(room, 1, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	return find_gaps();
}

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: interrupted RATE touched|untouched [empty]");

	uint64_t period_ns = NS_PER_SECOND / strtoul(argv[1], NULL, 10);
	if (argc > 3)
		attach_empty_program(period_ns);

	size_t count = below_stack(strcmp(argv[2], "touched") == 0), found = 0;
	for (size_t i = 0, earlier = 0; i < count; i++) {
		while (gaps[earlier].start_ns + period_ns + JITTER_NS < gaps[i].start_ns)
			earlier++;
		if (gaps[earlier].start_ns + period_ns - JITTER_NS < gaps[i].start_ns)
			lengths_ns[found++] = gaps[i].length_ns;
	}
	if (!found)
		errx(1, "nothing interrupted at that rate");
	qsort(lengths_ns, found, sizeof(*lengths_ns), compare);
	printf("%llu\n", (unsigned long long)lengths_ns[found / 2]);
	return 0;
}
