#include "commands/stack/text.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"

enum {
	MAX_CYCLE_FRAMES = 16,
	MIN_FOLDED_TURNS = 4,
};

/* Gives "" for one that is absent. */
static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static long long number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static bool are_labelled_alike(const json_t *a, const json_t *b)
{
	return b && strcmp(text_of(a, "name"), text_of(b, "name")) == 0 &&
	       strcmp(text_of(a, "state"), text_of(b, "state")) == 0;
}

static void write_threads(const json_t *threads, bool verbose)
{
	size_t count = json_array_size(threads);
	long long paused_ns = 0;

	if (count == 1)
		fputs("\nThread", stdout);
	else
		printf("\n%zu threads:", count);
	for (size_t i = 0; i < count; i++) {
		const json_t *thread = json_array_get(threads, i);

		printf("%s %lld", i ? "," : "", number_of(thread, "tid"));
		if (*text_of(thread, "state") &&
		    !are_labelled_alike(thread, json_array_get(threads, i + 1)))
			printf(" (%s, %s)", text_of(thread, "name"), text_of(thread, "state"));
		if (number_of(thread, "paused_ns") > paused_ns)
			paused_ns = number_of(thread, "paused_ns");
	}
	if (verbose && paused_ns)
		printf(", paused for at most %lld us", (paused_ns + 999) / 1000);
}

static void write_frame(const json_t *frame, size_t number, bool verbose)
{
	const char *kind = text_of(frame, "kind"), *binary = basename(text_of(frame, "binary"));
	bool is_inlined = strcmp(kind, "inlined") == 0;

	printf("  #%-6zu %-14s ", number,
	       is_inlined		  ? "(inlined)" :
	       *text_of(frame, "address") ? text_of(frame, "address") :
					    "(kernel)");
	if (verbose)
		printf("%-6s ", text_of(frame, "method"));
	fputs(text_of(frame, "function"), stdout);
	if (*text_of(frame, "file"))
		printf(" at %s", text_of(frame, "file"));
	if (*text_of(frame, "file") && number_of(frame, "line"))
		printf(":%s%lld", json_is_true(json_object_get(frame, "estimated")) ? "~" : "",
		       number_of(frame, "line"));
	if (*binary && !is_inlined)
		printf(" in %s", binary);
	putchar('\n');
}

/* Returns how many times in a row the `length` frames at `first` occur. */
static size_t count_turns(const json_t *frames, size_t first, size_t length)
{
	size_t same = 0;

	while (json_equal(json_array_get(frames, first + same),
			  json_array_get(frames, first + length + same)))
		same++;
	return 1 + same / length;
}

static void write_frames(const json_t *frames, bool verbose)
{
	for (size_t first = 0, unlisted = 0, marks = 0; first < json_array_size(frames);) {
		size_t length = 1, turns,
		       omitted = number_of(json_array_get(frames, first), "count");

		if (omitted) {
			printf("          ... %zu frame%s omitted\n", omitted, plural(omitted));
			unlisted += omitted - 1;
			first++;
			continue;
		}
		if (strcmp(text_of(json_array_get(frames, first), "kind"), "mark") == 0) {
			puts("          ... the calls above are inlined, and are estimates");
			marks++;
			first++;
			continue;
		}
		while ((turns = count_turns(frames, first, length)) < MIN_FOLDED_TURNS &&
		       length < MAX_CYCLE_FRAMES)
			length++;
		if (turns < MIN_FOLDED_TURNS)
			length = turns = 1;
		for (size_t i = first; i < first + length; i++)
			write_frame(json_array_get(frames, i), i + unlisted - marks, verbose);
		if (turns > 1 && length == 1)
			printf("          ... that frame %zu more times\n", turns - 1);
		else if (turns > 1)
			printf("          ... those %zu frames %zu more times\n", length,
			       turns - 1);
		first += length * turns;
	}
}

static void write_verdict(const json_t *stack)
{
	const char *verdict = text_of(stack, "verdict");

	if (strcmp(verdict, "incomplete") == 0)
		printf("  incomplete: %s; %s\n", text_of(stack, "reason"),
		       text_of(stack, "remedy"));
	else if (strcmp(verdict, "frame_pointer") == 0)
		fputs("  frame_pointer: a step had no table, so a caller may be missing\n", stdout);
	else
		printf("  %s\n", verdict);
}

static void write_signal(const json_t *signal)
{
	printf(" got %s (%s)", text_of(signal, "name"), text_of(signal, "description"));
	if (*text_of(signal, "address"))
		printf(" at address %s", text_of(signal, "address"));
	if (number_of(signal, "sender"))
		printf(" from process %lld", number_of(signal, "sender"));
}

void stack_text_write(const json_t *report, bool verbose)
{
	const json_t *stacks = json_object_get(report, "stacks");
	const json_t *signal = json_object_get(report, "signal");
	size_t threads = 0;

	for (size_t i = 0; i < json_array_size(stacks); i++)
		threads += json_array_size(json_object_get(json_array_get(stacks, i), "threads"));
	printf("Process %lld (%s), %zu thread%s\n", number_of(report, "pid"),
	       text_of(report, "name"), threads, plural(threads));
	for (size_t i = 0; i < json_array_size(stacks); i++) {
		const json_t *stack = json_array_get(stacks, i);

		write_threads(json_object_get(stack, "threads"), verbose);
		if (i == 0 && signal)
			write_signal(signal);
		putchar('\n');
		write_frames(json_object_get(stack, "frames"), verbose);
		write_verdict(stack);
	}
}
