#include "daemon/capture/bpf/timer.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/scoped.h"

int timer_open(const struct sampled_event *event, unsigned rate_hz,
	       struct side_band_setup side_band, int cpu, int program_fd)
{
	struct perf_event_attr attributes = event_attributes(event, rate_hz);

	side_band_setup_apply(side_band, SIDE_BAND_RING_BYTES, &attributes);
	/* The last word that is read must be a clock, which tells whether the event lives. */
	if (event->kind)
		attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;

	SCOPED(fd) int fd = event_open(&attributes, -1, cpu, 0);
	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) != 0)
		return -errno;
	return fd_move(&fd);
}
