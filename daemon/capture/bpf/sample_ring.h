/* The reading end of the rings that the BPF program fills, as one stream in order of time. */
#pragma once

#include "daemon/capture/bpf/ring_set.h"
#include "daemon/capture/capture_request.h"

struct error;
struct sample_ring;

int sample_ring_new(const struct ring_set *set, struct sample_ring **out, struct error *err);
void sample_ring_free(struct sample_ring *reader);

/* As feed_read. */
uint64_t sample_ring_read(struct sample_ring *reader, sample_handler *handler, void *context);
