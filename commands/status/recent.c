#include "commands/status/recent.h"

#include "base/scoped.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/child.h"

enum {
	MAX_SEGMENTS = 32, /* Only the smallest retention limits put more than two in a minute. */
	MAX_DECODER_BYTES = 512 << 20,
	MAX_DECODER_SECONDS = 15,
};

struct recent_segments {
	int64_t since_ms;
	int64_t until_ms;
	int fds[MAX_SEGMENTS];
	size_t count;
};

static void recent_segments_release(struct recent_segments *segments)
{
	for (size_t i = 0; i < segments->count; i++)
		close(segments->fds[i]);
}

static int open_segments(const struct store *store, struct recent_segments *out, struct error *err)
{
	for (size_t i = store->segments.count; i-- > 0 && out->count < MAX_SEGMENTS;) {
		const struct store_segment *segment = &store->segments.items[i];
		char name[SEGMENT_NAME_SIZE];

		if (!segment->is_open && segment->end_ms <= out->since_ms)
			continue;

		int fd = store_open_segment(store, segment);
		store_segment_name(segment, name);
		if (fd >= 0)
			out->fds[out->count++] = fd;
		else if (fd != -ENOENT) /* Retention may have removed it since it was listed. */
			return error_set(err, fd, "%s: %s", name, strerror(-fd));
	}
	return 0;
}

static int decode(void *context, struct child_links *links)
{
	const struct recent_segments *segments = context;
	struct profile profile;
	struct merger merger;
	int rc = 0;

	profile_init(&profile);
	merger_init(&merger, &profile,
		    (struct selection){ segments->since_ms, segments->until_ms, .waits = true });
	for (size_t i = 0; rc == 0 && i < segments->count; i++)
		rc = segment_read(segments->fds[i], &merger, &(struct segment_report){ 0 });

	struct recent_history recent = { .covered_ms = profile_duration_ms(&profile),
					 .samples = profile_total(&profile).of[COLUMN_COUNT] };
	for (size_t i = 0; i < profile.spans.count; i++)
		recent.lost += profile.spans.items[i].lost;
	merger_deinit(&merger);
	profile_deinit(&profile);
	return rc < 0 ? error_set(&links->err, rc, "%s", strerror(-rc)) :
			channel_send(links->channel, &recent, sizeof(recent), -1);
}

int recent_history_read(const struct store *store, int64_t since_ms, int64_t until_ms,
			struct recent_history *out, struct error *err)
{
	SCOPED(recent_segments)
	struct recent_segments segments = { .since_ms = since_ms, .until_ms = until_ms };
	int rc = open_segments(store, &segments, err);
	if (rc < 0)
		return rc;

	struct child_job job = { .name = "cairn-decoder",
				 .kept_fds = segments.fds,
				 .kept_count = segments.count,
				 .run = decode,
				 .context = &segments,
				 .max_memory_bytes = MAX_DECODER_BYTES,
				 .min_patience_seconds = MAX_DECODER_SECONDS };
	SCOPED(child) struct child decoder = { 0 };
	rc = child_start_confined(&decoder, &job, err);
	if (rc < 0)
		return rc;

	bool has_answered = child_receive(&decoder, out, sizeof(*out));
	rc = child_finish(&decoder, err);
	return rc < 0 || has_answered ? rc : error_set(err, -EPIPE, "the decoder gave no answer");
}
