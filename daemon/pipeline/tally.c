#include "daemon/pipeline/tally.h"

#include "base/array.h"

/* Stacks of further binaries are still marked, but the summary does not list them. */
enum {
	MAX_BLAMED_BINARIES = 256
};

void tally_deinit(struct tally *tally)
{
	vector_deinit(&tally->incomplete);
}

uint32_t tally_mark(struct tally *tally, struct locations *locations, enum cause cause,
		    uint32_t subject, uint32_t remedy)
{
	if (!cause_blames_binary(cause) && !cause_names_runtime(cause))
		subject = 0;
	for (size_t i = 0; i < tally->incomplete.count; i++) {
		struct incomplete_count *count = &tally->incomplete.items[i];

		if (count->cause == cause && count->subject == subject && count->remedy == remedy)
			return count->mark;
	}

	char reason[CAUSE_TEXT_SIZE], text[CAUSE_TEXT_SIZE + 16];
	cause_describe(cause, profile_string(locations->profile, subject), reason);
	snprintf(text, sizeof(text), "[incomplete: %s]", reason);
	struct incomplete_count count = { cause, subject, remedy,
					  locations_mark_with_remedy(locations, text, remedy), 0 };
	if (count.mark && (!subject || tally->incomplete.count < MAX_BLAMED_BINARIES))
		(void)vector_push(&tally->incomplete, count);
	return count.mark;
}

void tally_count_mark(struct tally *tally, uint32_t mark)
{
	for (size_t i = 0; i < tally->incomplete.count; i++)
		if (tally->incomplete.items[i].mark == mark) {
			tally->incomplete.items[i].samples++;
			return;
		}
}

static int compare_incomplete(const void *left, const void *right)
{
	const struct incomplete_count *a = left, *b = right;

	return compare_u64(b->samples, a->samples);
}

void tally_finish(struct tally *tally, const struct locations *locations)
{
	tally->locations = locations;
	vector_sort(&tally->incomplete, compare_incomplete);
	/* A mark may have been made for a sample that then had no room. */
	while (tally->incomplete.count &&
	       !tally->incomplete.items[tally->incomplete.count - 1].samples)
		tally->incomplete.count--;
}
