#include "commands/top/window.h"

#include "base/clock.h"

void window_deinit(struct window *window)
{
	vector_deinit(&window->bytes);
	vector_deinit(&window->blocks);
}

void window_clear(struct window *window)
{
	window->bytes.count = window->blocks.count = 0;
}

/*
 * A block covers a second, give or take a little. But one covers all of a suspension, and many can
 * come at once after it. So both their times and their number count. One more block than there are
 * seconds is allowed, since a run ends with a short one.
 */
static bool is_recent(const struct window *window, size_t index, unsigned seconds)
{
	size_t newer_count = window->blocks.count - 1 - index;
	uint64_t age_ns = window->end_ns - window->blocks.items[index].start_ns;

	return !newer_count ||
	       (newer_count <= seconds && age_ns < seconds * NS_PER_SECOND + NS_PER_SECOND / 2);
}

static void drop_old_blocks(struct window *window)
{
	size_t count = 0, size = 0;

	while (count + 1 < window->blocks.count && (!is_recent(window, count, MAX_WINDOW_SECONDS) ||
						    window->bytes.count - size > MAX_WINDOW_BYTES))
		size += window->blocks.items[count++].size;
	window->blocks.count -= count;
	window->bytes.count -= size;
	memmove(window->blocks.items, window->blocks.items + count,
		window->blocks.count * sizeof(struct window_block));
	memmove(window->bytes.items, window->bytes.items + size, window->bytes.count);
}

bool window_add(struct window *window, const uint8_t *block, size_t size, uint64_t now_ns)
{
	if (!vector_reserve(&window->bytes, window->bytes.count + size) ||
	    !vector_push(&window->blocks,
			 (struct window_block){ size, window->end_ns, window->samples }))
		return false;
	memcpy(window->bytes.items + window->bytes.count, block, size);
	window->bytes.count += size;
	window->end_ns = now_ns;
	drop_old_blocks(window);
	return true;
}

bool window_copy(struct window *to, const struct window *from)
{
	if (!vector_reserve(&to->bytes, from->bytes.count) ||
	    !vector_reserve(&to->blocks, from->blocks.count))
		return false;
	to->bytes.count = from->bytes.count;
	to->blocks.count = from->blocks.count;
	to->end_ns = from->end_ns;
	to->samples = from->samples;
	if (from->blocks.count) {
		memcpy(to->bytes.items, from->bytes.items, from->bytes.count);
		memcpy(to->blocks.items, from->blocks.items,
		       from->blocks.count * sizeof(struct window_block));
	}
	return true;
}

struct window_part window_latest(const struct window *window, unsigned seconds)
{
	struct window_part part = { 0 };

	for (size_t i = window->blocks.count; i-- > 0 && is_recent(window, i, seconds);) {
		part.size += window->blocks.items[i].size;
		part.bytes = window->bytes.items + window->bytes.count - part.size;
		part.samples = window->samples - window->blocks.items[i].earlier_samples;
	}
	return part;
}
