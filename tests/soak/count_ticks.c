/*
 * Usage: count_ticks CGROUP_ID PROGRAM_ID. Prints 0 once it counts, and the total at end of input.
 */
#include <err.h>
#include <stdio.h>

#include "ticks.skel.h"

int main(int argc, char **argv)
{
	struct ticks_bpf *counter = ticks_bpf__open();

	if (argc != 3 || !counter)
		errx(2, "usage: count_ticks CGROUP_ID PROGRAM_ID");
	counter->rodata->cgroup_id = strtoull(argv[1], NULL, 10);
	counter->rodata->program_id = strtoul(argv[2], NULL, 10);
	if (ticks_bpf__load(counter) != 0 || ticks_bpf__attach(counter) != 0)
		err(1, "cannot attach to the tracepoint hrtimer_expire_entry");

	puts("0");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	printf("%llu\n", counter->bss->ticks);
	ticks_bpf__destroy(counter);
	return 0;
}
