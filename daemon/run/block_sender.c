#include "daemon/run/block_sender.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/scoped.h"
#include "base/whole_io.h"

enum {
	/* The quickest that is worth it: compaction does the rest. */
	ZSTD_LEVEL = 1,
	MAX_KEPT_BYTES = 1 << 20,
};

void block_sender_init(struct block_sender *sender, bool lines)
{
	struct selection selection = SELECT_ALL;

	*sender = (struct block_sender){ 0 };
	selection.lines = lines;
	profile_init(&sender->gain);
	merger_init(&sender->merger, &sender->gain, selection);
}

void block_sender_deinit(struct block_sender *sender)
{
	merger_deinit(&sender->merger);
	profile_deinit(&sender->gain);
	block_codec_deinit(&sender->codec);
	vector_deinit(&sender->sent);
}

void block_sender_trim(struct block_sender *sender)
{
	if (profile_memory(&sender->gain) <= MAX_KEPT_BYTES)
		return;
	merger_deinit(&sender->merger);
	profile_deinit(&sender->gain);
	block_codec_deinit(&sender->codec);
	merger_init(&sender->merger, &sender->gain, sender->merger.selection);
}

int block_sender_make(struct block_sender *sender, const struct profile *profile,
		      struct profile_span span, bool is_kept)
{
	size_t kept_count = is_kept ? profile->values.count : 0;

	merger_clear(&sender->merger);
	sender->gain.origin_ms = profile->origin_ms;
	sender->gain.tick_ms = profile->tick_ms;
	if (!merger_add(&sender->merger, profile, sender->sent.items, sender->sent.count) ||
	    !profile_add_span(&sender->gain, span) || !vector_reserve(&sender->sent, kept_count))
		return -ENOMEM;

	SCOPED(fd) int fd = memfd_create("cairn-block", MFD_CLOEXEC);
	int rc = fd < 0 ? -errno : block_encode(&sender->codec, &sender->gain, ZSTD_LEVEL);
	if (rc == 0)
		rc = write_whole(fd, sender->codec.block.items, sender->codec.block.count);
	if (rc < 0)
		return rc;

	if (kept_count)
		memcpy(sender->sent.items, profile->values.items,
		       kept_count * sizeof(struct profile_value));
	sender->sent.count = kept_count;
	return fd_move(&fd);
}
