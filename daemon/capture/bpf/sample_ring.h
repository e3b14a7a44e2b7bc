/* The reading end of the rings that the BPF program fills, as one stream in order of time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "daemon/capture/bpf/ring_set.h"

struct error;
struct sample_ring;

/* The bytes are valid only during the call. */
typedef void sample_handler(void *context, const void *record, size_t size);

int sample_ring_new(const struct ring_set *set, struct sample_ring **out, struct error *err);
void sample_ring_free(struct sample_ring *reader);

/*
 * Hands over the waiting samples. So that a flood cannot hold the caller, it may stop early.
 * Returns a time before which no sample remains.
 */
uint64_t sample_ring_read(struct sample_ring *reader, sample_handler *handler, void *context);
