/* UTF-16, as PowerShell's > writes it. iconv would load a module for it, which a static cairn
 * cannot. */
#pragma once

#include "base/byte_buffer.h"
#include "base/cursor.h"

/* Whether the text begins with a byte order mark of UTF-16. */
bool utf16_is_marked(struct cursor text);
/* Takes text that is marked, and appends it as UTF-8. Returns false if it is not valid. */
bool utf16_decode(struct cursor text, struct byte_buffer *out);
