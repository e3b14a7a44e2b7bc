#include "output/merge/batches.h"

#include "output/merge/key_limit.h"
#include "output/merge/new_stacks.h"
#include "output/stand_ins.h"

enum {
	LOOK_AHEAD = 16,
	ROWS_PER_TURN = 32 << 10, /* The limit on keys is passed by no more than this. */
};

static bool keeps_stacks(const struct selection *selection)
{
	return selection->stacks && !selection->stand_ins;
}

static void prepare_stacks(struct merge *merge)
{
	struct merger *merger = merge->merger;
	struct stand_ins *stand_ins = merger->selection.stand_ins;

	merge->failed |= !vector_zero(&merge->scratch.stacks, merge->from->stacks.count + 1);
	if (merge->failed || !stand_ins)
		return;
	pthread_mutex_lock(&merger->names_lock);
	pthread_mutex_lock(&merger->samples_lock);
	merge->failed |=
		!stand_ins_find(stand_ins, merge->from, merge->to, merge->scratch.stacks.items);
	pthread_mutex_unlock(&merger->samples_lock);
	pthread_mutex_unlock(&merger->names_lock);
}

/* A sample is compared with one row only, so two rows may share a key. */
static inline void add_to_row(struct merge *merge, uint32_t *latest, struct merged_row row)
{
	struct merge_scratch *scratch = &merge->scratch;
	struct merged_row *known = &scratch->rows.items[*latest];

	if (memcmp(&known->key, &row.key, sizeof(row.key)) == 0)
		profile_value_add(&known->value, row.value);
	else if (vector_push(&scratch->rows, row))
		*latest = scratch->rows.count - 1;
	else
		merge->failed = true;
}

static void sum_neighbours(struct merge *merge)
{
	struct merged_row row;

	for (uint32_t id = 1, latest = 0; id <= merge->from->keys.count; id++)
		if (merge_select_row(merge, id, &row))
			add_to_row(merge, &latest, row);
}

static void sum_by_stack(struct merge *merge)
{
	const struct profile *from = merge->from;
	struct merge_scratch *scratch = &merge->scratch;
	struct merged_row row;

	merge->failed |= !vector_zero(&scratch->latest_rows, from->stacks.count + 1);

	uint32_t *latest_rows = scratch->latest_rows.items;
	for (uint32_t id = 1; id <= from->keys.count && !merge->failed; id++) {
		if (id + 2 * LOOK_AHEAD <= from->keys.count) {
			uint32_t near = profile_key(from, id + LOOK_AHEAD)->stack;
			uint32_t far = profile_key(from, id + 2 * LOOK_AHEAD)->stack;

			__builtin_prefetch(&latest_rows[far]);
			__builtin_prefetch(&scratch->rows.items[latest_rows[near]]);
		}
		if (merge_select_row(merge, id, &row))
			add_to_row(merge, &latest_rows[row.key.stack], row);
	}
}

/* These rows get the result's stacks at once: none, or a stand-in. */
static void sum_by_task(struct merge *merge)
{
	const struct profile *from = merge->from;
	struct merge_scratch *scratch = &merge->scratch;
	bool has_stand_ins = merge->merger->selection.stand_ins;
	struct merged_row row;

	merge->failed |= !vector_zero(&scratch->latest_rows,
				      ((size_t)from->tasks.count + 1) * STAND_IN_COUNT);
	for (uint32_t id = 1; id <= from->keys.count && !merge->failed; id++) {
		if (!merge_select_row(merge, id, &row))
			continue;
		row.key.stack = has_stand_ins ? scratch->stacks.items[row.key.stack] : 0;

		size_t slot = (size_t)profile_key(from, id)->task * STAND_IN_COUNT +
			      row.key.stack % STAND_IN_COUNT;
		add_to_row(merge, &scratch->latest_rows.items[slot], row);
	}
}

/* A sink gets each row as the source has it, so these keep the source's ticks. */
static void copy_rows(struct merge *merge)
{
	bool has_stacks = merge->merger->selection.stacks;
	struct merged_row row;

	for (uint32_t id = 1; id <= merge->from->keys.count; id++) {
		if (!merge_select_row(merge, id, &row))
			continue;
		row.key.tick = profile_key(merge->from, id)->tick;
		row.key.stack = has_stacks ? row.key.stack : 0;
		merge->failed |= !vector_push(&merge->scratch.rows, row);
	}
}

static void pass_rows_on(struct merge *merge, enum sample_order order)
{
	const struct row_sink *sink = merge->merger->selection.sink;
	const struct merge_scratch *scratch = &merge->scratch;

	for (size_t i = 1; i < scratch->rows.count && !merge->failed; i++)
		merge->failed = !sink->take(sink->context, merge->from, scratch->rows.items[i],
					    order == SUMS_BY_STACK);
}

static void add_batch(struct merge *merge, const struct merged_row *rows, size_t count)
{
	struct profile *to = merge->to;
	struct profile_key keys[INTERN_BATCH] = { 0 };
	uint32_t ids[INTERN_BATCH];

	for (size_t i = 0; i < count; i++) {
		keys[i] = rows[i].key;
		merger_update_key(merge->merger, merge->tick_ms, &keys[i]);
	}
	intern_find_batch(&to->keys, keys, count, ids);
	for (size_t i = 0; i < count; i++)
		if (ids[i])
			__builtin_prefetch(&to->values.items[ids[i] - 1]);
	for (size_t i = 0; i < count; i++) {
		if (ids[i])
			profile_value_add(&to->values.items[ids[i] - 1], rows[i].value);
		else
			merge->failed |= !profile_count(to, keys[i], rows[i].value);
	}
}

static void add_rows(struct merge *merge, size_t first, size_t end)
{
	struct merger *merger = merge->merger;

	pthread_mutex_lock(&merger->samples_lock);
	for (size_t i = first; i < end && !merge->failed; i += INTERN_BATCH)
		add_batch(merge, &merge->scratch.rows.items[i],
			  end - i < INTERN_BATCH ? end - i : INTERN_BATCH);

	bool is_over_limit =
		merger->selection.max_keys && merge->to->keys.count > merger->selection.max_keys;
	pthread_mutex_unlock(&merger->samples_lock);
	if (!is_over_limit)
		return;
	pthread_mutex_lock(&merger->names_lock);
	pthread_mutex_lock(&merger->samples_lock);
	merge->failed |= !merger_limit_keys(merger);
	pthread_mutex_unlock(&merger->samples_lock);
	pthread_mutex_unlock(&merger->names_lock);
}

void merge_in_batches(struct merge *merge, enum sample_order order)
{
	const struct selection *selection = &merge->merger->selection;
	struct merge_scratch *scratch = &merge->scratch;

	if (selection->stacks && !scratch->stacks.count)
		prepare_stacks(merge);
	/* Room that is not used costs nothing, and growing would copy the rows again and again. */
	merge->failed |= !vector_reserve(&scratch->rows, (size_t)merge->from->keys.count + 1) ||
			 !vector_zero(&scratch->rows, 1);
	if (merge->failed)
		return;

	if (selection->sink)
		copy_rows(merge);
	else if (!keeps_stacks(selection))
		sum_by_task(merge);
	/* To clear a table of all stacks is not worth it for a small part of a large source. */
	else if (order == SUMS_BY_STACK || merge->from->keys.count < merge->from->stacks.count / 16)
		sum_neighbours(merge);
	else
		sum_by_stack(merge);

	if (keeps_stacks(selection))
		merge_renumber_stacks(merge);
	if (selection->sink) {
		pass_rows_on(merge, order);
		return;
	}
	for (size_t first = 1, count = scratch->rows.count; first < count; first += ROWS_PER_TURN)
		add_rows(merge, first,
			 count - first < ROWS_PER_TURN ? count : first + ROWS_PER_TURN);
}
