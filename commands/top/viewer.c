#include "commands/top/viewer.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "commands/top/sheet_maker.h"
#include "daemon/sandbox/questions.h"

#define MAX_VIEWER_BYTES (UINT64_C(2) << 30)

enum question {
	QUESTION_SHEET,
	QUESTION_TABLES,
	QUESTION_FILE,
};

struct request {
	struct outlook outlook;
	uint64_t taken;
	struct encoding encoding; /* The viewer is a fork, so the format's address holds there. */
	char time[32]; /* The viewer cannot read the time zone. */
};

static int write_tables(struct scene *scene, const struct request *request, FILE *stream)
{
	bool is_text = strcmp(request->encoding.format->name, "text") == 0;
	char title[sizeof(scene->title) + sizeof(request->time) + 8];

	snprintf(title, sizeof(title), "%s at %s", scene->title, request->time);
	scene->report.title = title;
	if (is_text)
		fprintf(stream, "%s\n%s\n", title, scene->summary);

	int rc = encoding_write(&request->encoding, &scene->report, stream);
	if (is_text && scene->profile.keys.count)
		fputc('\n', stream);
	scene->report.title = scene->title;
	return rc;
}

static int write_file(struct scene *scene, const struct top_options *options,
		      const struct request *request, FILE *stream)
{
	scene->view.table.tree = request->outlook.place.level == LEVEL_TREE;
	if (request->outlook.place.level != LEVEL_CALLERS || request->outlook.place.function)
		scene->view.table.callers = NULL;
	/* A PID in each stack would keep two saved profiles from lining up in a comparison. */
	if (!request->encoding.format->is_table)
		scene->view.grouping = options->output.view.grouping;
	else if (!request->encoding.compressed)
		return write_tables(scene, request, stream);
	return encoding_write(&request->encoding, &scene->report, stream);
}

struct answering {
	const struct viewer *viewer;
	struct activity *activity;
};

static int answer(void *context, unsigned question, FILE *stream)
{
	const struct answering *answering = context;
	const struct viewer *viewer = answering->viewer;
	struct request request;

	activity_step(answering->activity,
		      question == QUESTION_FILE ? PATIENCE_DWARF : 2 * PATIENCE_USUAL);
	int rc = pread_whole(viewer->request_fd, &request, sizeof(request), 0);
	if (rc < 0)
		return rc;

	struct scene_source source = { viewer->options, &request.outlook, viewer->segment_fd,
				       request.taken, .keeps_times = question == QUESTION_FILE };
	SCOPED(scene) struct scene scene;
	rc = scene_init(&scene, &source);
	if (rc < 0)
		return rc;
	if (question == QUESTION_SHEET)
		return sheet_write(&scene, &request.outlook.place, stream);
	return question == QUESTION_TABLES ? write_tables(&scene, &request, stream) :
					     write_file(&scene, viewer->options, &request, stream);
}

static int run(void *viewer, struct child_links *links)
{
	questions_answer(links, answer, &(struct answering){ viewer, links->activity });
	return EXIT_DONE;
}

static int spawn(struct viewer *viewer, struct error *err)
{
	const int kept[] = { viewer->request_fd, viewer->segment_fd };
	struct child_job job = { .name = "cairn-viewer",
				 .kept_fds = kept,
				 .kept_count = ARRAY_LEN(kept),
				 .run = run,
				 .context = viewer,
				 .max_memory_bytes = MAX_VIEWER_BYTES,
				 .shares_no_memory = true };

	child_release(&viewer->child);
	return child_start_confined(&viewer->child, &job, err);
}

int viewer_init(struct viewer *viewer, const struct top_options *options, struct error *err)
{
	viewer->options = options;
	viewer->request_fd = memfd_create("cairn-request", MFD_CLOEXEC);
	viewer->segment_fd = memfd_create("cairn-window", MFD_CLOEXEC);
	viewer->answer = fdopen(memfd_create("cairn-answer", MFD_CLOEXEC), "w+");
	if (viewer->request_fd < 0 || viewer->segment_fd < 0 || !viewer->answer)
		return error_from_errno(err, "starting the viewer");
	return spawn(viewer, err);
}

void viewer_deinit(struct viewer *viewer)
{
	child_release(&viewer->child);
	fd_release(&viewer->request_fd);
	fd_release(&viewer->segment_fd);
	if (viewer->answer)
		fclose(MOVE(viewer->answer));
}

static int replace_contents(int fd, const void *bytes, size_t size)
{
	if (ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0)
		return -errno;
	return write_whole(fd, bytes, size);
}

static int ask_once(struct viewer *viewer, enum question question, const struct request *request,
		    struct window_part part, FILE *stream)
{
	int rc = viewer->child.pid ? 0 : spawn(viewer, NULL);

	rc = rc ?: replace_contents(viewer->request_fd, request, sizeof(*request));
	rc = rc ?: replace_contents(viewer->segment_fd, part.bytes, part.size);
	rc = rc ?: replace_contents(fileno(stream), NULL, 0);
	rc = rc ?: question_ask(&viewer->child, question, stream);
	if (rc == -ECHILD)
		child_release(&viewer->child);
	return rc;
}

/* The stream is a regular file. */
static int ask(struct viewer *viewer, enum question question, struct viewing viewing,
	       struct encoding encoding, FILE *stream)
{
	struct window_part part = window_latest(viewing.window, viewing.outlook->seconds);
	struct request request = { *viewing.outlook, part.samples, .encoding = encoding };
	uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - viewing.window->end_ns;
	time_t end = (time_t)((clock_ns(CLOCK_REALTIME) - age_ns) / NS_PER_SECOND);

	strftime(request.time, sizeof(request.time), "%FT%T%z",
		 localtime_r(&end, &(struct tm){ 0 }));

	/* A viewer may have died since the last question, which says nothing about this one. */
	int rc = ask_once(viewer, question, &request, part, stream);
	return rc == -ECHILD ? ask_once(viewer, question, &request, part, stream) : rc;
}

int viewer_make_sheet(struct viewer *viewer, struct viewing viewing, struct sheet *out)
{
	int rc = ask(viewer, QUESTION_SHEET, viewing, (struct encoding){ 0 }, viewer->answer);

	if (rc == 0)
		return sheet_read(out, fileno(viewer->answer));
	sheet_clear(out);
	return rc;
}

int viewer_make_tables(struct viewer *viewer, struct viewing viewing)
{
	struct encoding encoding;
	int rc = encoding_choose("", viewer->options->output.format ?: "text", &encoding, NULL);

	return rc < 0 ? rc : ask(viewer, QUESTION_TABLES, viewing, encoding, viewer->answer);
}

int viewer_write_file(struct viewer *viewer, struct viewing viewing, struct encoding encoding,
		      FILE *stream)
{
	return ask(viewer, QUESTION_FILE, viewing, encoding, stream);
}

const char *viewer_explain(int rc)
{
	switch (-rc) {
	case ENOMEM:
		return "the samples do not fit in memory; choose a shorter window, or lower -F";
	case E2BIG:
		return "a pattern is too costly to run; simplify --focus, --ignore or --callers";
	case EBADMSG:
		return "the worker sent a damaged block; it will pass out of the window";
	case ECHILD:
		return "the viewer died or hung; if that goes on, choose a shorter window";
	default:
		return strerror(-rc);
	}
}
