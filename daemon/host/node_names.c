#include "daemon/host/node_names.h"

#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/container_id.h"
#include "base/scoped.h"
#include "daemon/host/in_root.h"

#define HEX "0123456789abcdef"
#define CONTAINERD_TASKS "run/containerd/io.containerd.runtime.v2.task"
#define PODMAN_LISTS "containers/storage/overlay-containers"

enum {
	MAX_JSON_BYTES = 16 << 20
};

static json_t *read_json(int root, const char *path)
{
	SCOPED(fd) int fd = in_root_open(root, path, S_IFREG);
	struct stat status;
	bool fits = fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= MAX_JSON_BYTES;
	SCOPED(stream) FILE *stream = fits ? fdopen(fd, "r") : NULL;

	if (!stream)
		return NULL;
	fd_move(&fd);
	/* An unlimited rlimit overflows an integer, and a health check's output may hold a NUL. */
	return json_loadf(stream, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

static bool set_name(char out[WORKLOAD_NAME_SIZE], const char *name)
{
	snprintf(out, WORKLOAD_NAME_SIZE, "%s", name ? name : "");
	return out[0];
}

/* Finds the entry whose name ends so, and gives the rest of its name. */
static bool find_by_ending(int root, const char *path, const char *ending, char out[NAME_MAX + 1])
{
	SCOPED(directory) DIR *directory = in_root_list(root, path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		int length = (int)strlen(entry->d_name) - (int)strlen(ending);

		if (length > 0 && strcmp(entry->d_name + length, ending) == 0) {
			snprintf(out, NAME_MAX + 1, "%.*s", length, entry->d_name);
			return true;
		}
	}
	return false;
}

/* The kubelet makes NAMESPACE_POD_UID before it starts a pod. No name in Kubernetes has a '_'. */
static bool name_pod(int root, const char *uid, char out[WORKLOAD_NAME_SIZE])
{
	char ending[WORKLOAD_ID_SIZE + 1], name[NAME_MAX + 1];

	snprintf(ending, sizeof(ending), "_%s", uid);
	if (!find_by_ending(root, "var/log/pods", ending, name) || !strchr(name, '_'))
		return false;
	*strchr(name, '_') = '/';
	return set_name(out, name);
}

/* The link POD_NAMESPACE_CONTAINER-ID.log comes a moment after the container has started. */
static bool name_by_kubelet(int root, const char *id, char out[WORKLOAD_NAME_SIZE])
{
	char ending[WORKLOAD_ID_SIZE + 8], name[NAME_MAX + 1];

	snprintf(ending, sizeof(ending), "-%s.log", id);
	return find_by_ending(root, "var/log/containers", ending, name) && strchr(name, '_') &&
	       set_name(out, strrchr(name, '_') + 1);
}

/* containerd keeps a container's files under NAMESPACE/ID, and the namespace is not known here. */
static bool name_by_containerd(int root, const char *id, char out[WORKLOAD_NAME_SIZE])
{
	SCOPED(directory) DIR *namespaces = in_root_list(root, CONTAINERD_TASKS);
	char path[PATH_MAX];

	for (const struct dirent *entry; namespaces && (entry = readdir(namespaces));) {
		snprintf(path, sizeof(path), CONTAINERD_TASKS "/%s/%s/config.json", entry->d_name,
			 id);
		json_auto_t *config = read_json(root, path);
		const json_t *notes = json_object_get(config, "annotations");

		if (set_name(out,
			     json_string_value(
				     json_object_get(notes, "io.kubernetes.cri.container-name") ?:
					     json_object_get(notes, "nerdctl/name"))))
			return true;
	}
	return false;
}

static bool name_by_docker(int root, const char *id, char out[WORKLOAD_NAME_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "var/lib/docker/containers/%s/config.v2.json", id);
	json_auto_t *config = read_json(root, path);
	const char *name = json_string_value(json_object_get(config, "Name"));

	return name && set_name(out, name + (name[0] == '/'));
}

static bool name_in_list(int root, const char *path, const char *id, char out[WORKLOAD_NAME_SIZE])
{
	json_auto_t *all = read_json(root, path);

	for (size_t i = 0; i < json_array_size(all); i++) {
		const json_t *container = json_array_get(all, i);
		const char *its_id = json_string_value(json_object_get(container, "id"));

		if (its_id && strcmp(its_id, id) == 0)
			return set_name(out, json_string_value(json_array_get(
						     json_object_get(container, "names"), 0)));
	}
	return false;
}

/* Podman lists apart the containers that are removed when they stop, as those of a unit are. */
static bool name_by_podman(int root, const char *id, char out[WORKLOAD_NAME_SIZE])
{
	return name_in_list(root, "var/lib/" PODMAN_LISTS "/containers.json", id, out) ||
	       name_in_list(root, "var/lib/" PODMAN_LISTS "/volatile-containers.json", id, out) ||
	       name_in_list(root, "run/" PODMAN_LISTS "/volatile-containers.json", id, out);
}

/* In a pod, Docker and CRI-O have names of their own making, which its owner would not know. */
static bool name_container(int root, const char *id, bool is_in_pod, char out[WORKLOAD_NAME_SIZE])
{
	if (is_in_pod)
		return name_by_kubelet(root, id, out) || name_by_containerd(root, id, out);
	return name_by_docker(root, id, out) || name_by_podman(root, id, out) ||
	       name_by_containerd(root, id, out);
}

/* An ID becomes part of a path, so it must hold nothing else. */
static bool is_made_of(const char id[WORKLOAD_ID_SIZE], const char *letters)
{
	return id[0] && memchr(id, '\0', WORKLOAD_ID_SIZE) && !id[strspn(id, letters)];
}

void node_names_find(const struct workload_ids *ids, struct workload_names *out)
{
	static const char *const roots[] = { "/", "/proc/1/root" };
	bool is_in_pod = is_made_of(ids->pod, HEX "-");
	bool has_id =
		is_made_of(ids->container, HEX) && strlen(ids->container) == CONTAINER_ID_LENGTH;

	*out = (struct workload_names){ 0 };
	for (size_t i = 0; i < ARRAY_LEN(roots); i++) {
		SCOPED(fd) int root = open(roots[i], O_PATH | O_CLOEXEC);

		if (root >= 0 && is_in_pod && !out->pod[0])
			name_pod(root, ids->pod, out->pod);
		if (root >= 0 && has_id && !out->container[0])
			name_container(root, ids->container, is_in_pod, out->container);
	}
}
