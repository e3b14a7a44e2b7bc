/* Source files, for --source. A target chooses their paths, so only what is plainly source opens.
 */
#pragma once

#include <sys/types.h>

enum {
	MAX_SOURCE_BYTES = 16 << 20
};

/*
 * Takes a descriptor that was opened with O_PATH, and returns one for reading. Fails with -ENOEXEC
 * unless the file's own name, with links resolved, or its first line is that of source; with
 * -EACCES unless everybody may read it, or it belongs to the user who runs cairn and is not root's;
 * and with -EFBIG.
 */
int source_file_reopen(int handle);
