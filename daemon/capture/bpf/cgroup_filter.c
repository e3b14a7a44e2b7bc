#include "daemon/capture/bpf/cgroup_filter.h"

#include <bpf/bpf.h>

#include "base/error.h"
#include "base/scoped.h"

struct entry {
	struct cgroup_rule_key key;
	uint8_t value; /* An enum cgroup_rule_value. */
};

struct entries {
	VECTOR(struct entry) list;
};

static void entries_release(struct entries *entries)
{
	vector_deinit(&entries->list);
}

static bool add_entry(struct entries *entries, const char *path, enum cgroup_rule_value value)
{
	struct entry entry = { .key.bits = 8 * strlen(path), .value = value };

	memcpy(entry.key.path, path, strlen(path));
	return vector_push(&entries->list, entry);
}

static bool list_wanted(const struct cgroup_rules *rules, struct entries *out)
{
	for (size_t i = 0; i < rules->list.count; i++)
		if (!add_entry(out, rules->list.items[i].path,
			       rules->list.items[i].is_included ? CGROUP_INCLUDED :
								  CGROUP_EXCLUDED))
			return false;
	if (cgroup_rules_include_the_rest(rules))
		return add_entry(out, "",
				 rules->list.count ? CGROUP_INCLUDED : CGROUP_ALL_INCLUDED);
	/* Otherwise a rule for "/" would also cover the cgroups outside the mount. */
	return add_entry(out, OUTSIDE_CGROUP_PATH, CGROUP_EXCLUDED);
}

static bool has_key(const struct entries *entries, const struct cgroup_rule_key *key)
{
	for (size_t i = 0; i < entries->list.count; i++)
		if (entries->list.items[i].key.bits == key->bits &&
		    memcmp(entries->list.items[i].key.path, key->path, key->bits / 8) == 0)
			return true;
	return false;
}

/* Lists the map's entries whose paths are not wanted any more. */
static bool list_stale(int map_fd, const struct entries *wanted, struct entries *out)
{
	struct entry entry;

	for (const void *last = NULL; bpf_map_get_next_key(map_fd, last, &entry.key) == 0;
	     last = &entry.key)
		if (!has_key(wanted, &entry.key) &&
		    (bpf_map_lookup_elem(map_fd, &entry.key, &entry.value) != 0 ||
		     !vector_push(&out->list, entry)))
			return false;
	return true;
}

/* This and the next act on either the entries that include, or those that exclude. */
static bool put(int map_fd, const struct entries *entries, bool inclusions)
{
	for (size_t i = 0; i < entries->list.count; i++) {
		const struct entry *entry = &entries->list.items[i];

		if ((entry->value != CGROUP_EXCLUDED) == inclusions &&
		    bpf_map_update_elem(map_fd, &entry->key, &entry->value, BPF_ANY) != 0)
			return false;
	}
	return true;
}

static bool drop(int map_fd, const struct entries *entries, bool inclusions)
{
	for (size_t i = 0; i < entries->list.count; i++) {
		const struct entry *entry = &entries->list.items[i];

		if ((entry->value != CGROUP_EXCLUDED) == inclusions &&
		    bpf_map_delete_elem(map_fd, &entry->key) != 0)
			return false;
	}
	return true;
}

int cgroup_filter_set(int map_fd, const struct cgroup_rules *rules, struct error *err)
{
	SCOPED(entries) struct entries wanted = { 0 };
	SCOPED(entries) struct entries stale = { 0 };

	/* The first two steps only narrow the old rules, and the last two widen to the new. */
	bool is_set = list_wanted(rules, &wanted) && list_stale(map_fd, &wanted, &stale) &&
		      put(map_fd, &wanted, false) && drop(map_fd, &stale, true) &&
		      put(map_fd, &wanted, true) && drop(map_fd, &stale, false);
	return is_set ? 0 : error_from_errno(err, "giving the cgroups to BPF");
}
