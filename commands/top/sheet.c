#include "commands/top/sheet.h"

#include <errno.h>

#include "base/text.h"
#include "base/whole_io.h"
#include "output/box_kind.h"

void sheet_clear(struct sheet *sheet)
{
	sheet->heading = (struct sheet_heading){ 0 };
}

static void make_inert(char *text, size_t size)
{
	char given[ADVICE_LINE_SIZE];

	_Static_assert(ROW_TEXT_SIZE <= sizeof(given) && TITLE_SIZE <= sizeof(given),
		       "every text must fit");
	snprintf(given, size, "%.*s", (int)size - 1, text);
	text_copy_inert(text, size, given);
}

int sheet_read(struct sheet *sheet, int fd)
{
	struct sheet_heading *heading = &sheet->heading;

	if (pread_whole(fd, heading, sizeof(*heading), 0) < 0 ||
	    heading->row_count > MAX_SHEET_ROWS || heading->advice_count > MAX_ADVICE_LINES ||
	    pread_whole(fd, sheet->rows, heading->row_count * sizeof(struct sheet_row),
			sizeof(*heading)) < 0) {
		sheet_clear(sheet);
		return -EBADMSG;
	}
	make_inert(heading->title, sizeof(heading->title));
	for (size_t i = 0; i < heading->advice_count; i++)
		make_inert(heading->advice[i], ADVICE_LINE_SIZE);
	for (struct sheet_row *row = sheet->rows; row < sheet->rows + heading->row_count; row++) {
		make_inert(row->text, ROW_TEXT_SIZE);
		if (row->kind >= BOX_KIND_COUNT)
			row->kind = BOX_USER;
	}
	return 0;
}
