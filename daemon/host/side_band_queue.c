#include "daemon/host/side_band_queue.h"

#include "base/array.h"

enum {
	MAX_RECORDS = 128 << 10,
	MAX_PATH_BYTES = 16 << 20,
};

void side_band_queue_deinit(struct side_band_queue *queue)
{
	vector_deinit(&queue->records);
	vector_deinit(&queue->paths);
	vector_deinit(&queue->spare_paths);
}

void side_band_queue_add_gap(struct side_band_queue *queue, uint64_t start_ns, uint64_t end_ns)
{
	if (!queue->gap_end_ns || start_ns < queue->gap_start_ns)
		queue->gap_start_ns = start_ns;
	if (end_ns > queue->gap_end_ns)
		queue->gap_end_ns = end_ns;
}

static bool push(struct side_band_queue *queue, struct queued_record queued)
{
	const char *path = queued.record.mapping.path;
	size_t size = strlen(path) + 1;

	queued.path_offset = queue->paths.count;
	if (!vector_reserve(&queue->paths, queue->paths.count + size) ||
	    !vector_push(&queue->records, queued))
		return false;
	memcpy(queue->paths.items + queue->paths.count, path, size);
	queue->paths.count += size;
	return true;
}

static bool is_full(const struct side_band_queue *queue)
{
	/* The paths have two buffers. */
	size_t bytes = queue->records.count * sizeof(struct queued_record) + 2 * queue->paths.count;

	return queue->records.count >= MAX_RECORDS || queue->paths.count >= MAX_PATH_BYTES ||
	       (queue->max_bytes && bytes >= queue->max_bytes);
}

void side_band_queue_add(struct side_band_queue *queue, const struct side_band_record *record)
{
	struct queued_record queued = { .time_ns = record->time_ns,
					.serial = queue->serial++,
					.record = *record };

	if (is_full(queue) || !push(queue, queued))
		side_band_queue_add_gap(queue, record->time_ns, record->time_ns);
}

/* The waiting records move to the front, and their paths to the other buffer. */
void side_band_queue_begin(struct side_band_queue *queue)
{
	size_t count = queue->records.count;
	char *items = queue->paths.items;
	size_t capacity = queue->paths.capacity;

	queue->paths.items = queue->spare_paths.items;
	queue->paths.capacity = queue->spare_paths.capacity;
	queue->spare_paths.items = items;
	queue->spare_paths.capacity = capacity;
	queue->paths.count = queue->records.count = 0;

	for (size_t i = queue->next; i < count; i++) {
		struct queued_record queued = queue->records.items[i];

		if (!push(queue, queued))
			side_band_queue_add_gap(queue, queued.time_ns, queued.time_ns);
	}
	queue->next = 0;
}

static int compare_records(const void *left, const void *right)
{
	const struct queued_record *a = left, *b = right;

	return a->time_ns != b->time_ns ? compare_u64(a->time_ns, b->time_ns) :
					  compare_u64(a->serial, b->serial);
}

void side_band_queue_end(struct side_band_queue *queue)
{
	struct queued_record gap = { .time_ns = queue->gap_start_ns,
				     .serial = queue->serial++,
				     .gap_end_ns = queue->gap_end_ns,
				     .record = { .kind = SIDE_BAND_LOST, .mapping.path = "" } };

	if (gap.gap_end_ns && push(queue, gap))
		queue->gap_end_ns = 0;

	/* Usually there is nothing to sort, and qsort would allocate. */
	struct queued_record *records = queue->records.items;
	bool is_sorted = true;
	for (size_t i = 0; i < queue->records.count; i++) {
		records[i].record.mapping.path = queue->paths.items + records[i].path_offset;
		is_sorted &= i == 0 || compare_records(&records[i - 1], &records[i]) < 0;
	}
	if (!is_sorted)
		vector_sort(&queue->records, compare_records);
}

const struct queued_record *side_band_queue_take(struct side_band_queue *queue, uint64_t time_ns)
{
	if (queue->next == queue->records.count ||
	    queue->records.items[queue->next].time_ns > time_ns)
		return NULL;
	return &queue->records.items[queue->next++];
}
