#include "output/merge/key_limit.h"

static bool halve_tick(void *context __attribute__((unused)), struct profile_key *key)
{
	key->tick /= 2;
	return true;
}

static bool has_later_ticks(const struct profile *profile)
{
	for (uint32_t id = profile->keys.count; id > 0; id--)
		if (profile_key(profile, id)->tick)
			return true;
	return false;
}

static bool double_tick(struct profile *profile)
{
	profile->tick_ms *= 2;
	return !has_later_ticks(profile) || profile_rekey(profile, halve_tick, NULL);
}

static bool replace_task(void *context, struct profile_key *key)
{
	const uint32_t *replacements = context;

	key->task = replacements[key->task];
	return true;
}

static bool join_threads(struct merger *merger)
{
	struct profile *profile = merger->profile;
	uint32_t count = profile->tasks.count;
	bool ok = vector_zero(&merger->joined_tasks, (size_t)count + 1);
	uint32_t *processes = merger->joined_tasks.items;

	for (uint32_t id = 1; ok && id <= count; id++) {
		struct profile_task task = *profile_task(profile, id);

		task.labels[LABEL_THREAD] = 0;
		processes[id] = profile_add_task(profile, task);
		ok = processes[id];
	}
	ok = ok && profile_rekey(profile, replace_task, processes);
	/* The keys are now far fewer, and the longest rollups are still to be read. */
	vector_shrink(&profile->keys.bytes);
	vector_shrink(&profile->values);
	return ok && intern_index(&profile->keys);
}

bool merger_limit_keys(struct merger *merger)
{
	const struct selection *selection = &merger->selection;
	struct profile *profile = merger->profile;
	bool ok = true;

	while (ok && selection->max_keys && profile->keys.count > selection->max_keys) {
		if (profile_tick_of(profile, selection->until_ms - 1) > 0 &&
		    profile->tick_ms <= UINT32_MAX / 2)
			ok = double_tick(profile);
		else if (selection->may_join_threads && !merger_has_joined_threads(merger))
			ok = join_threads(merger);
		else
			break;
	}
	return ok;
}
