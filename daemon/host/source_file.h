/* Source files for --source. A target chooses their paths, so only plain source code opens. */
#pragma once

#include <sys/types.h>

enum {
	MAX_SOURCE_BYTES = 16 << 20
};

/*
 * Takes a descriptor that was opened with O_PATH, and returns one for reading, or:
 *
 *   -ENOEXEC  Neither the file's real name, with links resolved, nor a #! line shows it is source.
 *   -EACCES   Not everybody may read it, and it is root's or not the invoking user's.
 *   -EFBIG    It is larger than MAX_SOURCE_BYTES.
 */
int source_file_reopen(int handle);
