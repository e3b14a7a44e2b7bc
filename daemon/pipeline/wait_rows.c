#include "daemon/pipeline/wait_rows.h"

#include "base/clock.h"

bool ended_waits_read(struct ended_waits *out, const struct sample_view *view, uint64_t late_ns)
{
	const struct sample_wait *whole = view->sections[SECTION_WAITS].payload;

	out->never_woke = view->sample->flags & SAMPLE_NEVER_WOKE;
	for (size_t kind = WAIT_KIND_COUNT; kind-- > 0;) {
		struct sample_wait *wait = &out->parts[kind];
		uint64_t cut_ns = late_ns < whole[kind].length_ns ? late_ns : whole[kind].length_ns;

		*wait = whole[kind];
		late_ns -= cut_ns;
		wait->length_ns -= cut_ns;
		wait->weight_ns =
			wait->length_ns && wait->weight_ns > cut_ns ? wait->weight_ns - cut_ns : 0;
	}
	return out->parts[WAIT_BLOCKED].weight_ns || out->parts[WAIT_QUEUED].weight_ns;
}

struct profile_value value_of_wait(struct sample_wait wait)
{
	return (struct profile_value){ {
		[COLUMN_COUNT] = (wait.weight_ns + wait.length_ns / 2) / wait.length_ns,
		[COLUMN_WEIGHT] = wait.weight_ns,
		[COLUMN_LONGEST_WAIT] = wait.length_ns,
	} };
}

/* A thread is blocked, and then queued until the sample. */
static struct stretch stretch_of(const struct ended_waits *waits, enum wait_kind kind)
{
	uint64_t end_ns =
		waits->end_ns - (kind == WAIT_QUEUED ? 0 : waits->parts[WAIT_QUEUED].length_ns);

	return (struct stretch){ (int64_t)((end_ns - waits->parts[kind].length_ns) / NS_PER_US),
				 (int64_t)(end_ns / NS_PER_US), waits->parts[kind].weight_ns };
}

bool wait_rows_add(struct sample_rows *rows, const struct ended_waits *waits,
		   struct profile_key key, struct locations *locations)
{
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		if (!waits->parts[kind].weight_ns)
			continue;
		key.state = kind == WAIT_QUEUED ? PROFILE_QUEUED :
			    waits->never_woke	? PROFILE_PARKED :
						  PROFILE_BLOCKED;
		key.stack = profile_add_stack(locations->profile, rows->stack.stack,
					      locations_mark(locations, kind == WAIT_QUEUED ?
										QUEUED_MARK :
										BLOCKED_MARK));
		if (!key.stack)
			return false;
		rows->items[rows->count++] =
			(struct sample_row){ key, value_of_wait(waits->parts[kind]),
					     stretch_of(waits, kind) };
	}
	return true;
}
