/*
 * A report as the bytes that profile.js reads. The two always travel in one file, so the layout
 * has no version.
 *
 * Whole numbers are LEB128. A text is its length and its UTF-8; other numbers are written as text.
 * Tables are stored column by column, which compresses far better than row by row.
 */
#pragma once

#include "base/byte_buffer.h"
#include "output/report.h"

void html_payload_write(const struct report *report, struct byte_buffer *out);
