/*
 * The names of containers and pods, from the files that the kubelet and the runtimes keep on the
 * node. No API is called. The files are sought under cairn's root and then under that of PID 1,
 * which is the node's when cairn is in a container.
 */
#pragma once

#include "daemon/host/workload.h"

/* The IDs may hold anything. Names that are not found are "". */
void node_names_find(const struct workload_ids *ids, struct workload_names *out);
