/*
 * cairn-push, which `cairn push` runs. It is the only program of ours that links libcurl.
 *
 *   follower.c   walks the store from the position that position.c remembers
 *   window.c     reads 15 seconds, and shapes them for the server
 *   sender.c     splits them, and retries
 *   server.c     makes one request
 */
#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/push/follower.h"
#include "commands/shared/options.h"
#include "output/history/store.h"

enum {
	POLL_MS = 5000
};

static void sender_release(struct sender *sender)
{
	server_deinit(&sender->server);
	fd_release(&sender->position_fd);
}

/* The store is checked first, so that a mistyped one leaves no state behind. */
static int open_position(struct sender *sender, struct error *err)
{
	struct store store;
	int rc = store_init(&store, sender->options->store_path, err);

	store_deinit(&store);
	if (rc == 0)
		rc = sender->position_fd = position_open(sender->options, &sender->position, err);
	return rc < 0 ? rc : 0;
}

static int follow(struct sender *sender, struct error *err)
{
	const struct push_options *options = sender->options;
	int rc;

	sender_defer_signals();
	log_line("sending %s to %s as %s", options->store_path, options->server.url,
		 options->server.series_name);
	do
		rc = follower_catch_up(sender, err);
	while (rc == 0 && !options->once && (rc = sender_pause(POLL_MS)) == 0);
	log_line("sent %" PRIu64 " samples in %" PRIu64 " upload%s", sender->sent_samples,
		 sender->uploads, plural(sender->uploads));
	return rc;
}

int main(int argc, char **argv)
{
	struct push_options options;
	struct error err;
	int status = push_options_read(argc, argv, &options);
	if (status != OPTIONS_READ)
		return status;

	SCOPED(sender) struct sender sender = { .options = &options, .position_fd = -1 };
	int rc = server_init(&sender.server, &options.server, &err);
	if (rc == -EINVAL)
		return usage_error(&err);
	if (rc == 0)
		rc = open_position(&sender, &err);
	if (rc == 0)
		rc = follow(&sender, &err);
	if (rc < 0 && rc != -EINTR) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	return options.once && (rc < 0 || sender.rejected_samples) ? EXIT_FAILED : EXIT_DONE;
}
