/* The container and the pod that a task is in, and what a user may call them. */
#pragma once

#include <stdbool.h>

struct error;

enum {
	WORKLOAD_ID_SIZE = 256,
	WORKLOAD_NAME_SIZE = 320, /* Kubernetes allows 63 for a namespace and 253 for a pod. */
};

/* From the cgroup's path. In these two structs, "" stands for none or not known. */
struct workload_ids {
	char container[WORKLOAD_ID_SIZE]; /* LXC, nspawn and ctr have a name here. */
	char pod[WORKLOAD_ID_SIZE];
};

/* From the node's own files. */
struct workload_names {
	char container[WORKLOAD_NAME_SIZE];
	char pod[WORKLOAD_NAME_SIZE]; /* NAMESPACE/NAME */
};

struct workload {
	const char *container_id;
	const char *container_name;
	const char *pod_uid;
	const char *pod_name;
};

enum container_match {
	CONTAINER_DIFFERS,
	CONTAINER_ID_BEGINS_SO,
	CONTAINER_IS_NAMED_SO,
};

/*
 * `text` is an ID or its start, a name, or NAMESPACE/POD/NAME. With "container:" before it, as in
 * a root frame, it is not the start of an ID unless that is the one shown there.
 */
enum container_match workload_match_container(struct workload workload, const char *text);

/* The containers that a search has taken. Zero it to begin. */
struct container_choice {
	bool has_named;
	/* The first whose ID only begins so. */
	char begun_id[WORKLOAD_ID_SIZE];
	char begun_name[WORKLOAD_NAME_SIZE];
	bool has_more_begun;
};

bool container_choice_takes(struct container_choice *choice, struct workload workload,
			    const char *wanted);
/*
 * Fails if the text was the start of an ID, and fitted another container too. It logs the name of a
 * container that was taken by the start of its ID, in case the text was meant as another's name.
 */
int container_choice_check(const struct container_choice *choice, const char *wanted,
			   struct error *err);

/* The pods that a search has taken. Zero it to begin. */
struct pod_choice {
	char first[WORKLOAD_NAME_SIZE];
	char namesake[WORKLOAD_NAME_SIZE]; /* One in another namespace. */
};

/* `wanted` is a UID or a name. NAMESPACE/ may stand before it, and "pod:" before both. */
bool pod_choice_takes(struct pod_choice *choice, struct workload workload, const char *wanted);
/* Fails if the name was that of pods in two namespaces. */
int pod_choice_check(const struct pod_choice *choice, struct error *err);
