#include "daemon/host/cgroup_path.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/container_id.h"
#include "base/prefix.h"

#define HEX "0123456789abcdef"

enum {
	POD_UID_LENGTH = 36,
	STATIC_POD_UID_LENGTH = 32,
};

/* A way down a path, one component at a time. Set `rest` and zero the others to begin. */
struct descent {
	const char *rest;
	size_t depth;
	char parent[CGROUP_NAME_SIZE];
	char component[CGROUP_NAME_SIZE];
	bool is_in_machine_slice;
	char owner[WORKLOAD_ID_SIZE]; /* The container that made this cgroup; "" for the host. */
	char container[WORKLOAD_ID_SIZE]; /* The same, unless this cgroup is a container's top. */
};

static bool matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* As in docker-ID.scope, cri-containerd-ID.scope, crio-ID, libpod-ID.scope and docker/ID. */
static bool find_container_id(const char *component, char out[WORKLOAD_ID_SIZE])
{
	/* conmon watches a container from outside it. */
	if (strstr(component, "-conmon-"))
		return false;
	for (const char *word = component; *word; word += strspn(word, "-:.")) {
		size_t length = strcspn(word, "-:.");

		if (length == CONTAINER_ID_LENGTH && strspn(word, HEX) == length) {
			snprintf(out, WORKLOAD_ID_SIZE, "%.*s", (int)length, word);
			return true;
		}
		word += length;
	}
	return false;
}

/* From systemd-nspawn@NAME.service, machine-NAME.scope or NAME.scope, where \x2d stands for '-'. */
static void find_machine_name(const char *unit, char out[WORKLOAD_ID_SIZE])
{
	const char *name = after_prefix(unit, "systemd-nspawn@")  ?:
				   after_prefix(unit, "machine-") ?:
								    unit;

	for (const char *end = strrchr(unit, '.'); name < end; out++) {
		const char *after_dash = after_prefix(name, "\\x2d");

		*out = (char)(after_dash ? '-' : *name);
		name = after_dash ? after_dash : name + 1;
	}
	*out = '\0';
}

/* LXC's, and the usual namespaces of containerd, whose containers are at /NAMESPACE/NAME. */
static bool parent_holds_containers(const struct descent *at)
{
	return matches("lxc?(.payload)", at->parent) ||
	       (at->depth == 2 && matches("@(default|k8s.io|moby)", at->parent));
}

/* nspawn puts a container in a cgroup of this name, beside its own process. */
static bool is_nspawn_payload(const struct descent *at)
{
	return strcmp(at->component, "payload") == 0 &&
	       (matches("systemd-nspawn@?*.service", at->parent) ||
		(at->is_in_machine_slice && matches("!(libpod-*).scope", at->parent)));
}

static void note_container(struct descent *at)
{
	const char *lxc_name = after_prefix(at->component, "lxc.payload.");

	if (lxc_name || parent_holds_containers(at))
		snprintf(at->container, sizeof(at->container), "%s", lxc_name ?: at->component);
	else if (!find_container_id(at->component, at->container) && is_nspawn_payload(at))
		find_machine_name(at->parent, at->container);
}

/* Returns false at the end. */
static bool descend(struct descent *at)
{
	at->rest += strspn(at->rest, "/");
	if (!at->rest[0])
		return false;
	/* systemd puts this before a name that the kernel might use itself. */
	at->rest += at->rest[0] == '_';

	size_t length = strcspn(at->rest, "/");
	memcpy(at->parent, at->component, sizeof(at->parent));
	memcpy(at->owner, at->container, sizeof(at->owner));
	snprintf(at->component, sizeof(at->component), "%.*s", (int)length, at->rest);
	at->rest += length;
	at->depth++;
	at->is_in_machine_slice |= strcmp(at->component, "machine.slice") == 0;
	note_container(at);
	return true;
}

/* As in kubepods-burstable-podUID.slice, where '_' stands for '-', and in burstable/podUID. */
static void find_pod(const char *component, char out[WORKLOAD_ID_SIZE])
{
	for (const char *uid = component; (uid = strstr(uid, "pod"));) {
		uid += strlen("pod");
		size_t length = strspn(uid, HEX "-_");

		if (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH)
			continue;
		for (size_t i = 0; i < length; i++)
			out[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
		out[length] = '\0';
	}
}

void cgroup_path_names(const char *path, struct cgroup_names *out)
{
	struct descent at = { .rest = path };

	*out = (struct cgroup_names){ 0 };
	while (descend(&at)) {
		/* Below a unit are its own cgroups, unless it is a user's manager of more units. */
		if ((!out->unit[0] || matches("?(*/)user@*.service", out->unit)) &&
		    matches("?*.@(service|scope|socket|mount|swap)", at.component))
			snprintf(out->unit, sizeof(out->unit), "%.*s%s%s",
				 container_id_shown_length(at.owner), at.owner,
				 at.owner[0] ? "/" : "", at.component);
		find_pod(at.component, out->ids.pod);
	}
	memcpy(out->ids.container, at.container, sizeof(at.container));
}

bool cgroup_path_is_under(const char *path, const char *top)
{
	path += strspn(path, "/");
	top += strspn(top, "/");

	size_t length = strlen(top);
	while (length > 0 && top[length - 1] == '/')
		length--;
	return length == 0 ||
	       (strncmp(path, top, length) == 0 && (!path[length] || path[length] == '/'));
}

static bool is_unit(const char *component, const char *unit)
{
	const char *rest = after_prefix(component, unit);

	return rest && (matches("?(@*).@(service|scope)", rest) || (!rest[0] && strchr(unit, '.')));
}

static bool is_in_unit(const char *path, const char *unit, bool of_any_owner)
{
	const char *slash = strchr(unit, '/');
	int length = slash ? (int)(slash - unit) : 0;

	for (struct descent at = { .rest = path }; descend(&at);) {
		bool is_owner = length == container_id_shown_length(at.owner) &&
				strncmp(at.owner, unit, length) == 0;

		if ((is_owner || (of_any_owner && !slash)) &&
		    is_unit(at.component, slash ? slash + 1 : unit))
			return true;
	}
	return false;
}

bool cgroup_path_is_in_unit(const char *path, const char *unit)
{
	return is_in_unit(path, unit, false);
}

bool cgroup_path_is_in_any_unit(const char *path, const char *unit)
{
	return is_in_unit(path, unit, true);
}
