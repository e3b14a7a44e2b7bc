#include "daemon/pipeline/lock_history.h"

enum {
	KEPT_RELEASES = 1 << 15,
	LOCK_SLOTS = 1 << 14,
};

struct lock_tables {
	struct lock_release releases[KEPT_RELEASES];
	uint64_t last_numbers[LOCK_SLOTS]; /* By a hash of the lock. */
};

const struct lock_release *lock_history_get(const struct lock_history *history, uint64_t number)
{
	if (!number || history->count - number >= KEPT_RELEASES)
		return NULL;
	return &history->tables->releases[number % KEPT_RELEASES];
}

uint64_t lock_history_add(struct lock_history *history, struct lock_release release)
{
	if (!history->tables)
		history->tables = calloc(1, sizeof(*history->tables));
	if (!history->tables)
		return 0;

	uint64_t lock = release.waker.lock;
	uint64_t *last_number = &history->tables->last_numbers[hash_u64(lock) % LOCK_SLOTS];
	const struct lock_release *last = lock_history_get(history, *last_number);

	if (lock && last && last->waker.lock == lock) {
		release.previous = *last_number;
		release.is_passed_on |= last->is_passed_on;
	}
	*last_number = ++history->count;
	history->tables->releases[history->count % KEPT_RELEASES] = release;
	return history->count;
}

const struct lock_release *lock_history_holder(const struct lock_history *history,
					       const struct lock_release *release, uint64_t time_ns)
{
	const struct lock_release *holder = release, *earlier;

	while (release->is_passed_on && (earlier = lock_history_get(history, holder->previous)) &&
	       earlier->waker.time_ns > time_ns)
		holder = earlier;
	return holder;
}
