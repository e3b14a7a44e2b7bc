#include "commands/query/decoder.h"

#include "base/exit_status.h"
#include "base/scoped.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/questions.h"

/* Any other request is the index of a segment to open. */
#define REQUEST_OUTPUTS SIZE_MAX

struct parent_link {
	int channel;
	struct activity *activity;
	pthread_mutex_t lock; /* Keeps each thread's request and reply together. */
};

static int ask_for_segment(void *context, size_t index)
{
	struct parent_link *link = context;
	int rc = -EPIPE, fd = -1;

	pthread_mutex_lock(&link->lock);
	if (channel_send(link->channel, &index, sizeof(index), -1) == 0)
		channel_receive(link->channel, &rc, sizeof(rc), &fd);
	pthread_mutex_unlock(&link->lock);
	return fd >= 0 ? fd : rc < 0 ? rc : -EMFILE;
}

static void offer_outputs(void *delegator, content_writer *writer, void *context)
{
	struct parent_link *link = delegator;

	channel_send(link->channel, &(size_t){ REQUEST_OUTPUTS }, sizeof(size_t), -1);
	questions_answer(link->channel, link->activity, writer, context);
}

static int decode(void *context, int channel, struct activity *activity, struct error *err)
{
	const struct decoder_job *job = context;
	struct parent_link link = { channel, activity, PTHREAD_MUTEX_INITIALIZER };

	job->store->open_segment = ask_for_segment;
	job->destinations->delegate = offer_outputs;
	job->store->context = job->destinations->delegator = &link;
	return job->run(job->context, err);
}

/* Returns false if an output could not be written. */
static bool serve(const struct decoder_job *job, struct child *decoder)
{
	const struct store *store = job->store;

	for (size_t request; child_receive(decoder, &request, sizeof(request));) {
		if (request >= store->segments.count)
			return destinations_write(job->destinations, question_ask, decoder);

		SCOPED(fd) int fd = store_open_segment(store, &store->segments.items[request]);
		channel_send(decoder->channel, &fd, sizeof(fd), fd);
	}
	return true;
}

int decoder_run(const struct decoder_job *job, struct error *err)
{
	/* The user's range decides how much time and memory it takes, so neither has a limit. */
	struct child_job work = { .name = "cairn-decoder",
				  .run = decode,
				  .context = (void *)job,
				  .min_patience_seconds = PATIENCE_ENDLESS,
				  .has_threads = true };
	SCOPED(child) struct child decoder = { 0 };
	int rc = child_start_confined(&decoder, &work, err);
	if (rc < 0)
		return rc;

	bool is_written = serve(job, &decoder);
	rc = child_finish(&decoder, err);
	return rc == EXIT_DONE && !is_written ? EXIT_FAILED : rc;
}
