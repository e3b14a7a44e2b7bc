/*
 * The page is the same for every profile but for one run of base64, so no text from a target ever
 * stands in its markup.
 */
#include "output/html/html.h"

#include <errno.h>
#include <libdeflate.h>

#include "base/scoped.h"
#include "output/html/payload.h"

enum {
	USUAL_LEVEL = 6,
	QUICK_LEVEL = 1,
	LARGE_PAYLOAD_BYTES = 2 << 20, /* From here on, the usual level is a noticeable wait. */
};

DEFINE_SCOPED(deflater, struct libdeflate_compressor, libdeflate_free_compressor)

#define SOURCE(name) ".incbin \"output/html/" name "\"\n"
#define MARKUP(text) ".ascii \"" text "\"\n"

/* clang-format off */
__asm__(".pushsection .rodata\n"
	".globl html_page\n"
	".hidden html_page\n"
	"html_page:\n"
	SOURCE("head.html")
	MARKUP("<style>") SOURCE("page.css") MARKUP("</style>")
	SOURCE("body.html")
	MARKUP("<script>")
	SOURCE("dom.js")
	SOURCE("profile.js")
	SOURCE("weights.js")
	SOURCE("boxes.js")
	SOURCE("matches.js")
	SOURCE("wording.js")
	SOURCE("labels.js")
	SOURCE("palette.js")
	SOURCE("details.js")
	SOURCE("painter.js")
	SOURCE("graph.js")
	SOURCE("timeline.js")
	SOURCE("columns.js")
	SOURCE("table.js")
	SOURCE("source.js")
	SOURCE("inspector.js")
	SOURCE("tasks.js")
	SOURCE("search.js")
	SOURCE("clipboard.js")
	SOURCE("address.js")
	SOURCE("page.js")
	MARKUP("</script>")
	".byte 0\n"
	".popsection\n");
/* clang-format on */

extern const char html_page[];

static void write_base64(const uint8_t *bytes, size_t size, FILE *stream)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t left = size - at;
		uint32_t group = bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) |
				 (left > 2 ? bytes[at + 2] : 0);

		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= left ? digits[group >> (18 - 6 * i) & 63] : '=', stream);
	}
}

int html_write(const struct report *report, FILE *stream)
{
	SCOPED(byte_buffer) struct byte_buffer payload = { 0 };

	html_payload_write(report, &payload);
	if (payload.failed)
		return -ENOMEM;

	SCOPED(deflater)
	struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(
		payload.bytes.count < LARGE_PAYLOAD_BYTES ? USUAL_LEVEL : QUICK_LEVEL);
	size_t size = deflater ? libdeflate_zlib_compress_bound(deflater, payload.bytes.count) : 0;
	SCOPED(heap) uint8_t *deflated = size ? malloc(size) : NULL;
	if (!deflated)
		return -ENOMEM;

	size = libdeflate_zlib_compress(deflater, payload.bytes.items, payload.bytes.count,
					deflated, size);
	fputs(html_page, stream);
	fputs("\n<script id=\"payload\" type=\"application/octet-stream\">", stream);
	write_base64(deflated, size, stream);
	fputs("</script>\n", stream);
	return 0;
}
