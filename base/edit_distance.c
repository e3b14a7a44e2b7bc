#include "base/edit_distance.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

enum {
	MAX_TYPED = 255
};

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Levenshtein's table, one row for each letter of the name. */
size_t edits_to_start_of(const char *typed, const char *name)
{
	size_t length = strlen(typed), best = length, row[MAX_TYPED + 1];

	if (length > MAX_TYPED)
		return SIZE_MAX;
	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *name; name++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t changed = diagonal + (tolower((unsigned char)typed[i - 1]) !=
						     tolower((unsigned char)*name));

			diagonal = row[i];
			row[i] = least(changed, least(row[i], row[i - 1]) + 1);
		}
		best = least(best, row[length]);
	}
	return best;
}
