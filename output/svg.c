#include "output/svg.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/scoped.h"
#include "output/call_tree.h"
#include "output/palette.h"
#include "output/table/changes.h"

/* Lengths are in pixels. The font is monospaced, so that text can be fitted without its metrics. */
#define COLUMN_WIDTH 6.65
#define NARROWEST_BOX 0.5

enum {
	PICTURE_WIDTH = 1200,
	MARGIN = 12,
	GRAPH_WIDTH = PICTURE_WIDTH - 2 * MARGIN,
	ROW_HEIGHT = 18,
	LINE_HEIGHT = 16,
	LINE_COLUMNS = 176,
	TITLE_COLUMNS = 125,
	/* Viewers refuse, or shrink to nothing, a picture that is much taller. */
	MOST_ROWS = 400,
	AMOUNT_TEXT_SIZE = 64,
};

/* Indexed by node, with the root at 0. Counts include the callees'. */
struct box {
	uint64_t before;
	uint64_t after;
	uint64_t blocked;
	uint64_t waiting;
	double x;
	double next_child_x;
	uint32_t depth;
};

struct picture {
	const struct report *report;
	const struct call_tree *tree;
	struct box *boxes;
	double pixels_per_count;
	uint32_t rows;
	bool is_cut;
	FILE *stream;
};

/* Copies the label without the suffix that tells its kind. */
static enum box_kind read_label(const struct call_tree *tree, uint32_t id,
				char name[CALL_LABEL_SIZE])
{
	enum box_kind kind = id ? call_tree_site(tree, id)->kind : BOX_TASK;

	snprintf(name, CALL_LABEL_SIZE, "%s", id ? call_tree_label(tree, id) : "all");
	if (kind == BOX_INLINED || kind == BOX_KERNEL || kind == BOX_JIT)
		name[strlen(name) - strlen("_[k]")] = '\0';
	return kind;
}

/* Both sides of a comparison give width, so that what vanished is still there to see. */
static double size_of(const struct picture *picture, const struct box *box)
{
	const struct comparison *comparison = picture->report->comparison;

	return (double)box->after + (comparison ? comparison->scale * (double)box->before : 0);
}

static double width_of(const struct picture *picture, const struct box *box)
{
	return size_of(picture, box) * picture->pixels_per_count;
}

static void add_up(struct picture *picture)
{
	const struct call_tree *tree = picture->tree;

	for (uint32_t id = tree->nodes.count; id > 0; id--) {
		const struct call_node *node = call_tree_node(tree, id);
		struct box *box = &picture->boxes[id], *parent = &picture->boxes[node->parent];
		enum box_kind kind = call_tree_site(tree, id)->kind;
		uint64_t self = tree->self[id];

		box->after += self;
		box->before += tree->baseline_self[id];
		/* The wait's mark takes in its wakers, whose own boxes keep the colours of code. */
		box->blocked = kind == BOX_BLOCKED ? box->after : box->blocked;
		box->waiting += kind == BOX_WAITING ? self : 0;
		parent->after += box->after;
		parent->before += box->before;
		parent->blocked += box->blocked;
		parent->waiting += box->waiting;
	}
}

/* Parents come before their children, and the widest sibling first. */
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct picture *picture = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	double a_size = size_of(picture, &picture->boxes[a]);
	double b_size = size_of(picture, &picture->boxes[b]);

	if (a_size != b_size)
		return a_size > b_size ? -1 : 1;
	return (a > b) - (a < b);
}

/* Fills `order` with the nodes to draw, and returns their number. */
static size_t lay_out(struct picture *picture, uint32_t *order)
{
	struct box *boxes = picture->boxes;
	size_t count = 0;

	if (size_of(picture, &boxes[0]) == 0)
		return 0;
	picture->pixels_per_count = GRAPH_WIDTH / size_of(picture, &boxes[0]);
	picture->rows = 1;
	boxes[0].x = boxes[0].next_child_x = MARGIN;
	order[count++] = 0;
	for (uint32_t id = 1; id <= picture->tree->nodes.count; id++) {
		boxes[id].depth = boxes[call_tree_node(picture->tree, id)->parent].depth + 1;
		if (width_of(picture, &boxes[id]) < NARROWEST_BOX)
			continue;
		if (boxes[id].depth < MOST_ROWS)
			order[count++] = id;
		else
			picture->is_cut = true;
	}

	qsort_r(order, count, sizeof(*order), compare_nodes, picture);
	for (size_t i = 1; i < count; i++) {
		struct box *box = &boxes[order[i]];
		struct box *parent = &boxes[call_tree_node(picture->tree, order[i])->parent];

		box->x = box->next_child_x = parent->next_child_x;
		parent->next_child_x += width_of(picture, box);
		if (box->depth >= picture->rows)
			picture->rows = box->depth + 1;
	}
	return count;
}

/* Returns the bytes of one line of `text` that fit. Characters from U+3000 on count as wide. */
static size_t fitting_length(const char *text, size_t columns)
{
	size_t length = 0;

	for (size_t used = 0; text[length] && text[length] != '\n'; length++) {
		unsigned char byte = text[length];

		used += byte >= 0xe3 ? 2 : (byte & 0xc0) != 0x80;
		if (used > columns)
			break;
	}
	return length;
}

static void write_escaped(FILE *stream, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		/* U+FFFE and U+FFFF are valid UTF-8, but not XML. */
		if (strncmp(text + i, "\xef\xbf\xbe", 3) == 0 ||
		    strncmp(text + i, "\xef\xbf\xbf", 3) == 0) {
			putc('?', stream);
			i += 2;
		} else if (strchr("<>&", text[i])) {
			fprintf(stream, "&#%d;", text[i]);
		} else {
			putc((unsigned char)text[i] < ' ' ? ' ' : text[i], stream);
		}
	}
}

static void write_fitted(FILE *stream, const char *text, size_t columns)
{
	bool fits = !text[fitting_length(text, columns)];

	write_escaped(stream, text, fitting_length(text, fits ? columns : columns - 1));
	fputs(fits ? "" : "…", stream);
}

/* Wraps the text, and returns the top of what follows. With no stream it only measures. */
static unsigned write_lines(FILE *stream, const char *text, unsigned top)
{
	for (; text && *text; top += LINE_HEIGHT) {
		size_t length = fitting_length(text, LINE_COLUMNS);
		const char *space = memrchr(text, ' ', length);

		if (space && text[length] && text[length] != '\n')
			length = space - text + 1;
		if (stream) {
			fprintf(stream, "<text x=\"%d\" y=\"%u\" fill=\"#555b63\">", MARGIN,
				top + 12);
			write_escaped(stream, text, length);
			fputs("</text>\n", stream);
		}
		text += length + (text[length] == '\n');
	}
	return top;
}

static bool is_noise(const struct picture *picture, uint32_t id)
{
	const struct comparison *comparison = picture->report->comparison;
	const struct box *box = &picture->boxes[id];
	if (!comparison)
		return false;

	struct change change =
		change_of_branch(comparison, id ? call_tree_label(picture->tree, id) : NULL,
				 box->before, box->after);
	return change_is_noise(&change);
}

/* Whether a function is coloured as a wait. */
static bool mostly_waits(const struct box *box, enum box_kind kind)
{
	return kind >= BOX_USER && kind <= BOX_JIT &&
	       2 * (box->blocked + box->waiting) > box->after;
}

static uint32_t colour_of(const struct picture *picture, uint32_t id, enum box_kind kind,
			  const char *name)
{
	const struct comparison *comparison = picture->report->comparison;
	const struct box *box = &picture->boxes[id];

	if (is_noise(picture, id))
		return palette_of_noise();
	if (comparison)
		return palette_of_change(
			comparison_change(comparison, box->before, box->after) /
			fmax((double)box->after, comparison->scale * (double)box->before));
	if (kind < BOX_USER || kind > BOX_JIT)
		return palette_of_kind(kind, NULL, 0);
	if (!mostly_waits(box, kind))
		return palette_of_kind(kind, name, 0);
	return palette_of_kind(box->blocked >= box->waiting ? BOX_BLOCKED : BOX_WAITING, name,
			       kind == BOX_KERNEL ? 6 : 12);
}

/* A time is given in a unit that suits it. Any other count is followed by its unit if asked. */
static const char *format_amount(const struct picture *picture, uint64_t count, bool with_unit,
				 char out[AMOUNT_TEXT_SIZE])
{
	static const struct {
		double microseconds;
		const char *name;
	} units[] = { { 3600e6, "h" }, { 60e6, "min" }, { 1e6, "s" }, { 1e3, "ms" }, { 1, "µs" } };
	const char *unit = profile_count_unit(picture->report->profile);
	size_t i = 0;

	if (strcmp(unit, "microseconds") != 0) {
		snprintf(out, AMOUNT_TEXT_SIZE, "%" PRIu64 "%s%s", count, with_unit ? " " : "",
			 with_unit ? unit : "");
		return out;
	}
	while (i + 1 < ARRAY_LEN(units) && (double)count < units[i].microseconds)
		i++;

	/* Three digits. From 999.5 on, %g would write an exponent. */
	double size = (double)count / units[i].microseconds;
	snprintf(out, AMOUNT_TEXT_SIZE, size < 100 ? "%.3g %s" : "%.0f %s", size, units[i].name);
	return out;
}

/* A box's share, or its change. */
static void format_figure(const struct picture *picture, const struct box *box, char *out,
			  size_t size)
{
	const struct comparison *comparison = picture->report->comparison;

	if (!comparison)
		snprintf(out, size, "%.1f%%",
			 100 * (double)box->after / (double)picture->boxes[0].after);
	else if (!box->before || !box->after)
		snprintf(out, size, "%s", box->after ? "new" : "vanished");
	else
		snprintf(out, size, "%+.0f%%",
			 100 * comparison_change(comparison, box->before, box->after) /
				 (comparison->scale * (double)box->before));
}

static void write_rectangle(FILE *stream, double x, unsigned y, double width, unsigned height,
			    uint32_t colour)
{
	fprintf(stream, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%u\" fill=\"#%06x\"/>",
		x, y, width, height, colour);
}

/* A box that leads to more than one of running, blocked and waiting shows their shares. */
static void write_waits(FILE *stream, const struct box *box, enum box_kind kind, unsigned y,
			double width)
{
	if (!(box->blocked + box->waiting) || box->blocked == box->after ||
	    box->waiting == box->after)
		return;

	double blocked = width * (double)box->blocked / (double)box->after;
	double waiting = width * (double)box->waiting / (double)box->after;
	write_rectangle(stream, box->x, y, blocked, 2, palette_of_kind(BOX_BLOCKED, NULL, -14));
	write_rectangle(stream, box->x + blocked, y, waiting, 2,
			palette_of_kind(BOX_WAITING, NULL, -14));
	/* Otherwise the box has the colour of running already. */
	if (mostly_waits(box, kind))
		write_rectangle(stream, box->x + blocked + waiting, y,
				fmax(width - blocked - waiting, 0), 2,
				palette_of_kind(kind, NULL, -14));
}

static void write_box(const struct picture *picture, uint32_t id, unsigned graph_top)
{
	const struct comparison *comparison = picture->report->comparison;
	const struct box *box = &picture->boxes[id];
	FILE *stream = picture->stream;
	char name[CALL_LABEL_SIZE], figure[32], amount[AMOUNT_TEXT_SIZE];
	enum box_kind kind = read_label(picture->tree, id, name);
	unsigned y = graph_top + box->depth * ROW_HEIGHT;
	double width = width_of(picture, box) - (width_of(picture, box) > 3);
	size_t columns = (size_t)(fmax(width - 5, 0) / COLUMN_WIDTH);

	format_figure(picture, box, figure, sizeof(figure));
	fputs("<g><title>", stream);
	write_escaped(stream, name, strlen(name));
	fputs(" (", stream);
	if (comparison)
		fprintf(stream, "%s → ", format_amount(picture, box->before, false, amount));
	fprintf(stream, "%s, %s%s)</title>", format_amount(picture, box->after, true, amount),
		figure, is_noise(picture, id) ? ", within noise" : "");

	write_rectangle(stream, box->x, y, width, ROW_HEIGHT - 1,
			colour_of(picture, id, kind, name));
	if (!comparison)
		write_waits(stream, box, kind, y + ROW_HEIGHT - 3, width);
	if (columns >= 3) {
		fprintf(stream, "<text x=\"%.1f\" y=\"%u\"%s%s>", box->x + 3, y + 12,
			kind == BOX_INLINED ? " font-style=\"italic\"" : "",
			box->after ? "" : " text-decoration=\"line-through\"");
		write_fitted(stream, name, columns);
		fputs("</text>", stream);
	}
	if (!is_noise(picture, id) && strlen(name) + strlen(figure) + 3 <= columns)
		fprintf(stream,
			"<text x=\"%.1f\" y=\"%u\" text-anchor=\"end\" opacity=\".6\">%s</text>",
			box->x + width - 3, y + 12, figure);
	fputs("</g>\n", stream);
}

static void write_legend(const struct picture *picture, unsigned top)
{
	const struct box *root = &picture->boxes[0];
	bool compares = picture->report->comparison;
	const struct {
		bool is_shown;
		const char *name;
		uint32_t colour;
	} entries[] = {
		{ !compares, "user", palette_of_kind(BOX_USER, NULL, 0) },
		{ !compares, "inlined", palette_of_kind(BOX_INLINED, NULL, 0) },
		{ !compares, "kernel", palette_of_kind(BOX_KERNEL, NULL, 0) },
		{ !compares, "interpreted or JIT", palette_of_kind(BOX_JIT, NULL, 0) },
		{ !compares, "incomplete", palette_of_kind(BOX_INCOMPLETE, NULL, 0) },
		{ !compares && root->blocked, "blocked", palette_of_kind(BOX_BLOCKED, NULL, 0) },
		{ !compares && root->waiting, "waiting for CPU",
		  palette_of_kind(BOX_WAITING, NULL, 0) },
		{ !compares && picture->tree->waker_marks, "woken by",
		  palette_of_kind(BOX_WAKER, NULL, 0) },
		{ !compares && intern_find(&picture->tree->labels, ESTIMATED_MARK),
		  "estimated calls", palette_of_kind(BOX_ESTIMATED, NULL, 0) },
		{ compares, "new", palette_of_change(1) },
		{ compares, "grew", palette_of_change(0.35) },
		{ compares, "within noise", palette_of_noise() },
		{ compares, "shrank", palette_of_change(-0.35) },
		{ compares, "vanished", palette_of_change(-1) },
	};
	double x = MARGIN;

	for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
		if (!entries[i].is_shown)
			continue;
		write_rectangle(picture->stream, x, top + 3, 10, 10, entries[i].colour);
		fprintf(picture->stream, "<text x=\"%.1f\" y=\"%u\">%s</text>\n", x + 15, top + 12,
			entries[i].name);
		x += 32 + COLUMN_WIDTH * (double)strlen(entries[i].name);
	}
}

static void write_picture(const struct picture *picture, const uint32_t *order, size_t count)
{
	const struct report *report = picture->report;
	FILE *stream = picture->stream;
	char totals[COMPARISON_TEXT_SIZE], cut[96] = "";

	if (report->comparison)
		snprintf(totals, sizeof(totals), "%s", report->comparison->text);
	else
		format_amount(picture, picture->boxes[0].after, true, totals);
	if (picture->is_cut)
		snprintf(cut, sizeof(cut),
			 "Stacks go on below row %d; an .html file shows them whole.", MOST_ROWS);

	unsigned totals_top = MARGIN + 22;
	unsigned graph_top = write_lines(NULL, totals, totals_top) + 8;
	unsigned legend_top = graph_top + picture->rows * ROW_HEIGHT + 8;
	unsigned notes_top = legend_top + LINE_HEIGHT + 4;
	unsigned height =
		write_lines(NULL, report->summary, write_lines(NULL, cut, notes_top)) + MARGIN;

	fprintf(stream,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\""
		" font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"11\" fill=\"#1b1b1b\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"%d\" font-size=\"15\" font-weight=\"bold\">",
		PICTURE_WIDTH, height, PICTURE_WIDTH, height, MARGIN, MARGIN + 14);
	write_fitted(stream, report->title ? report->title : "cairn", TITLE_COLUMNS);
	fputs("</text>\n", stream);
	write_lines(stream, totals, totals_top);
	for (size_t i = 0; i < count; i++)
		write_box(picture, order[i], graph_top);
	write_legend(picture, legend_top);
	write_lines(stream, report->summary, write_lines(stream, cut, notes_top));
	fputs("</svg>\n", stream);
}

int svg_write(const struct report *report, FILE *stream)
{
	SCOPED(call_tree) struct call_tree tree;
	if (call_tree_init(&tree, report, CALLS_FOLDED) < 0)
		return -ENOMEM;

	SCOPED(heap) struct box *boxes = calloc(tree.nodes.count + 1, sizeof(*boxes));
	SCOPED(heap) uint32_t *order = calloc(tree.nodes.count + 1, sizeof(*order));
	struct picture picture = { report, &tree, boxes, .stream = stream };

	if (!boxes || !order)
		return -ENOMEM;
	add_up(&picture);
	write_picture(&picture, order, lay_out(&picture, order));
	return 0;
}
