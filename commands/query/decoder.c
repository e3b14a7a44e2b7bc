#include "commands/query/decoder.h"

#include "base/array.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "base/scoped.h"
#include "daemon/host/package_data.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/opener.h"
#include "daemon/sandbox/questions.h"

/* Any other request is the index of a file of the store to open. */
#define REQUEST_OUTPUTS SIZE_MAX

static int ask_for_file(void *context, size_t index)
{
	static pthread_mutex_t lock =
		PTHREAD_MUTEX_INITIALIZER; /* Pairs a request with its reply. */
	const struct child_links *links = context;
	int rc = -EPIPE, fd = -1;

	pthread_mutex_lock(&lock);
	if (channel_send(links->channel, &index, sizeof(index), -1) == 0)
		channel_receive(links->channel, &rc, sizeof(rc), &fd);
	pthread_mutex_unlock(&lock);
	return fd >= 0 ? fd : rc < 0 ? rc : -EMFILE;
}

static void offer_outputs(void *delegator, content_writer *writer, void *context)
{
	const struct child_links *links = delegator;

	channel_send(links->channel, &(size_t){ REQUEST_OUTPUTS }, sizeof(size_t), -1);
	questions_answer(links, writer, context);
}

static int decode(void *context, struct child_links *links)
{
	const struct decoder_job *job = context;

	job->store->open_file = ask_for_file;
	job->destinations->delegate = offer_outputs;
	job->store->context = job->destinations->delegator = links;
	return job->run(job->context, &links->opener.access, &links->err);
}

/* Returns false if an output could not be written. */
static bool serve(const struct decoder_job *job, struct child *decoder)
{
	const struct store *store = job->store;

	for (size_t request; child_receive(decoder, &request, sizeof(request));) {
		if (request >= store_file_count(store))
			return destinations_write(job->destinations, question_ask, decoder);

		SCOPED(fd) int fd = store_open_file(store, request);
		channel_send(decoder->channel, &fd, sizeof(fd), fd);
	}
	return true;
}

/* Older history has no remedies. The decoder finds them from the system's own binaries. */
static bool list_directories(const struct debug_directories *given, struct debug_directories *out)
{
	static const char *const packaged[] = { PACKAGED_DIRECTORIES };
	bool ok = true;

	for (size_t i = 0; ok && i < ARRAY_LEN(packaged); i++)
		ok = vector_push(&out->paths, packaged[i]);
	for (size_t i = 0; ok && i < given->paths.count; i++)
		ok = vector_push(&out->paths, given->paths.items[i]);
	return ok;
}

int decoder_run(const struct decoder_job *job, struct error *err)
{
	SCOPED(vector) struct debug_directories directories = { 0 };

	if (!list_directories(&job->debug_sources->directories, &directories))
		return error_no_memory(err);

	struct policy policy = { .allows_host_packages = true,
				 .allows_source = job->reads_source,
				 .debug_directories = directories.paths.items,
				 .debug_directory_count = directories.paths.count,
				 .downloader = debug_sources_downloader(job->debug_sources) };
	SCOPED(child) struct child opener = { 0 };
	/* The user's range decides how much time and memory it takes, so neither has a limit. */
	struct child_job work = { .name = "cairn-decoder",
				  .opener = &opener,
				  .run = decode,
				  .context = (void *)job,
				  .min_patience_seconds = PATIENCE_ENDLESS,
				  .has_threads = true };
	SCOPED(child) struct child decoder = { 0 };
	int rc = opener_start(&opener, &policy, err);
	if (rc == 0)
		rc = child_start_confined(&decoder, &work, err);
	if (rc < 0)
		return rc;

	bool is_written = serve(job, &decoder);
	rc = child_finish(&decoder, err);
	return rc == EXIT_DONE && !is_written ? EXIT_FAILED : rc;
}
