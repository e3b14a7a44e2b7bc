#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "commands/top/sheet.h"
#include "commands/top/window.h"
#include "output/box_kind.h"
#include "tests/unit/support/unit.h"

/* A block of one byte and ten samples, which comes this long after the last. */
static void add(struct window *window, uint8_t byte, uint64_t delay_ms)
{
	assert_true(window_add(window, &byte, 1, window->end_ns + delay_ms * NS_PER_MS));
	window->samples += 10;
}

static void assert_latest(const struct window *window, unsigned seconds, const char *bytes)
{
	struct window_part part = window_latest(window, seconds);

	assert_int_equal(part.size, strlen(bytes));
	assert_memory_equal(part.bytes, bytes, part.size);
	assert_int_equal(part.samples, 10 * part.size);
}

static void a_window_goes_by_time(void **state)
{
	struct window window = { 0 }, still = { 0 };

	for (const char *byte = "abcd"; *byte; byte++)
		add(&window, *byte, 1010);
	assert_latest(&window, 1, "d");
	assert_latest(&window, 3, "bcd");
	assert_latest(&window, 60, "abcd");
	assert_true(window_copy(&still, &window));

	/* A suspension's block is shown once, and then is too old for a short window. */
	add(&window, 'e', 20000);
	assert_latest(&window, 5, "e");
	add(&window, 'f', 1000);
	assert_latest(&window, 5, "f");
	assert_latest(&still, 3, "bcd");
	window_deinit(&window);
	window_deinit(&still);
}

static void a_window_is_bounded(void **state)
{
	const size_t large_size = MAX_WINDOW_BYTES / 2 + 1;
	SCOPED(heap) uint8_t *large = calloc(1, large_size);
	struct window window = { 0 };

	for (int i = 0; i < 10000; i++)
		add(&window, 'a', 1000);
	assert_int_equal(window.bytes.count, MAX_WINDOW_SECONDS);
	for (int i = 0; i < 10000; i++)
		add(&window, 'a', 0);
	assert_int_equal(window.bytes.count, MAX_WINDOW_SECONDS + 1);
	for (int i = 0; i < 2; i++)
		assert_true(window_add(&window, large, large_size, window.end_ns));
	assert_int_equal(window.bytes.count, large_size);
	window_deinit(&window);
}

static int read_back(struct sheet *sheet, size_t size)
{
	SCOPED(fd) int fd = memfd_create("sheet", MFD_CLOEXEC);

	assert_int_equal(write_whole(fd, sheet, size), 0);
	return sheet_read(sheet, fd);
}

static void a_hostile_sheet_is_refused_or_made_inert(void **state)
{
	SCOPED(heap) struct sheet *sheet = malloc(sizeof(*sheet));

	assert_non_null(sheet);
	memset(sheet, '\033', sizeof(*sheet));
	sheet->heading.row_count = MAX_SHEET_ROWS;
	sheet->heading.advice_count = MAX_ADVICE_LINES;
	assert_int_equal(read_back(sheet, sizeof(*sheet)), 0);

	const struct sheet_row *row = &sheet->rows[MAX_SHEET_ROWS - 1];
	assert_int_equal(strspn(row->text, "?"), ROW_TEXT_SIZE - 1);
	assert_int_equal(strlen(row->text), ROW_TEXT_SIZE - 1);
	assert_int_equal(strspn(sheet->heading.title, "?"), TITLE_SIZE - 1);
	assert_true(row->kind < BOX_KIND_COUNT);
	assert_int_equal(strspn(sheet->heading.advice[MAX_ADVICE_LINES - 1], "?"),
			 ADVICE_LINE_SIZE - 1);

	assert_int_equal(read_back(sheet, sizeof(*sheet) - 1), -EBADMSG);
	assert_int_equal(sheet->heading.row_count, 0);
	sheet->heading.row_count = MAX_SHEET_ROWS + 1;
	assert_int_equal(read_back(sheet, sizeof(*sheet)), -EBADMSG);
	sheet->heading.advice_count = MAX_ADVICE_LINES + 1;
	assert_int_equal(read_back(sheet, sizeof(*sheet)), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_window_goes_by_time),
		cmocka_unit_test(a_window_is_bounded),
		cmocka_unit_test(a_hostile_sheet_is_refused_or_made_inert),
	};

	return RUN_TESTS(tests);
}
