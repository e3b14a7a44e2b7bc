#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/values.h"
#include "commands/check/findings.h"
#include "commands/check/host_report.h"
#include "commands/check/libraries.h"
#include "commands/check/mapped.h"
#include "commands/check/rules.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/local_binary.h"
#include "commands/shared/options.h"
#include "daemon/host/proc_access.h"
#include "daemon/sandbox/opener.h"
#include "runtimes/runtime.h"

static const char help[] =
	"Usage: cairn check [OPTION]... [FILE... | -p PID]\n"
	"\n"
	"Tell whether binaries and their libraries will give good stacks, and what mends each gap.\n"
	"Nothing is run. With no file or process, tell what will work on this host.\n"
	"\n"
	"Options:\n"
	"  -p, --pid PID[,PID]         check all that these processes have mapped\n"
	"      --min-coverage PERCENT  exit 1 if less of a file's code has unwind data (default 90)\n"
	"      --no-libraries          check only the files that are named\n"
	"      --rules FUNCTION        print this function's unwind rules instead\n"
	"      --debug-dir DIR         look for debug files here too; may be repeated\n"
	"      --format NAME           text or json\n"
	"\n"
	"Examples:\n"
	"  cairn check\n"
	"  cairn check --no-libraries --min-coverage 99 build/app build/libapp.so\n"
	"  sudo cairn check -p \"$(pidof redis-server)\"\n"
	"  cairn check --rules main build/app\n";

enum {
	OPTION_MIN_COVERAGE = FIRST_OWN_OPTION,
	OPTION_NO_LIBRARIES,
	OPTION_RULES,
	OPTION_DEBUG_DIR,
};

enum {
	DEFAULT_MIN_COVERAGE = 90
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "pid", required_argument, NULL, 'p' },
	{ "min-coverage", required_argument, NULL, OPTION_MIN_COVERAGE },
	{ "no-libraries", no_argument, NULL, OPTION_NO_LIBRARIES },
	{ "rules", required_argument, NULL, OPTION_RULES },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ 0 },
};

struct file_id {
	dev_t device;
	ino_t inode;
};

struct checking {
	VECTOR(const char *) paths;
	struct target_options target;
	struct debug_directories debug_directories;
	const char *function;
	double min_coverage;
	bool skips_libraries;
	bool is_json;
	bool has_file_option;

	VECTOR(struct task_ref) processes;
	struct package_search
		packages; /* Its task is the process being checked, if there is one. */
	VECTOR(struct file_id) seen;
	json_t *results; /* Of files, or of functions. NULL for text. */
	json_t *notes;
	json_t *errors;
	bool has_known_jit; /* The process being checked has a JVM or a V8, whose code cairn reads.
			     */
	size_t result_count;
	size_t below_count;
};

static void checking_release(struct checking *run)
{
	vector_deinit(&run->processes);
	vector_deinit(&run->paths);
	vector_deinit(&run->target.pids);
	vector_deinit(&run->debug_directories.paths);
	vector_deinit(&run->seen);
	json_decref(run->results);
	json_decref(run->notes);
	json_decref(run->errors);
}

static int parse_percent(const char *text, double *out, struct error *err)
{
	char *end;

	*out = strtod(text, &end);
	if (end != text && (!*end || strcmp(end, "%") == 0) && *out >= 0 && *out <= 100)
		return 0;
	return error_set(err, -EINVAL, "--min-coverage takes a percentage from 0 to 100, not '%s'",
			 text);
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct checking *run = context;

	run->has_file_option |= option >= FIRST_OWN_OPTION;
	switch (option) {
	case OPTION_OPERAND:
		return vector_push(&run->paths, value) ? 0 : error_no_memory(err);
	case OPTION_FORMAT:
		return listing_format(value, &run->is_json, err);
	case OPTION_MIN_COVERAGE:
		return parse_percent(value, &run->min_coverage, err);
	case OPTION_NO_LIBRARIES:
		run->skips_libraries = true;
		return 0;
	case OPTION_RULES:
		return option_set_once(&run->function, value, "--rules takes one function", err);
	case OPTION_DEBUG_DIR:
		return debug_directories_add(&run->debug_directories, value, err);
	default:
		return target_options_set(&run->target, option, value, err);
	}
}

static void tell(json_t *list, const struct error *err)
{
	fflush(stdout);
	log_line("%s", err->text);
	json_array_append_new(list, listing_json_text(err->text));
}

/* Each process has its own copy of the vDSO, and there is one for each architecture. */
static bool is_new(struct checking *run, const struct elf_file *file, bool is_vdso)
{
	struct file_id id = { is_vdso ? 0 : file->status.st_dev,
			      is_vdso ? file->machine : file->status.st_ino };

	for (size_t i = 0; i < run->seen.count; i++)
		if (run->seen.items[i].inode == id.inode && run->seen.items[i].device == id.device)
			return false;
	(void)vector_push(&run->seen, id);
	return true;
}

static struct binary_facts find_facts(const struct checking *run, const struct survey *survey,
				      const char *path)
{
	const struct elf_file *file = survey->binary->file;
	struct binary_facts facts = binary_facts_of(survey->binary);
	char real_path[PATH_MAX];

	if (survey->names > SYMBOLS_DYNAMIC && survey->lines != LINES_NONE)
		return facts;
	if (run->packages.task.ids.pid)
		binary_facts_find_package_of_mapped(&facts, file, path, run->packages);
	else if (realpath(path, real_path))
		binary_facts_find_package(&facts, file, real_path, &run->packages);
	return facts;
}

static int show_survey(struct checking *run, struct binary *binary, struct subject *subject,
		       struct error *err)
{
	struct survey survey;
	int rc = survey_binary(binary, &survey, err);

	if (rc < 0)
		return rc;
	subject->facts = find_facts(run, &survey, subject->path);

	bool is_below = subject->is_mendable && survey_coverage(&survey) < run->min_coverage;
	if (run->is_json) {
		json_t *findings = findings_json(&survey, subject);

		json_object_set_new(findings, "below_minimum", json_boolean(is_below));
		json_array_append_new(run->results, findings);
	} else {
		findings_print(&survey, subject);
	}
	if (is_below) {
		fflush(stdout);
		log_line("%g%% of the code of '%s' has unwind data, which is below %g%%",
			 survey_coverage(&survey), subject->path, run->min_coverage);
		run->below_count++;
	}
	return 1;
}

static void check_binary(void *context, struct binary *binary, const char *path,
			 const char *debug_path)
{
	struct checking *run = context;
	struct subject subject = { path, debug_path, .is_mendable = strcmp(path, VDSO_PATH) != 0 };
	struct error err;
	enum runtime_kind kind = runtime_recognize(binary->file).recipe.kind;

	run->has_known_jit |= kind == RUNTIME_HOTSPOT || kind == RUNTIME_V8;
	if (!is_new(run, binary->file, !subject.is_mendable))
		return;

	int count = run->function ? rules_show(binary, path, run->function, run->results, &err) :
				    show_survey(run, binary, &subject, &err);
	if (count >= 0) {
		run->result_count += count;
		return;
	}
	error_wrap(&err, count, "cannot check '%s'", path);
	tell(run->errors, &err);
}

/* Returns NULL if it cannot be opened. */
static struct binary *check_path(struct checking *run, const char *path)
{
	char link[32], debug_path[PATH_MAX];
	struct binary *binary;
	struct error err;

	if (local_binary_open(path, run->debug_directories, &binary, &err) < 0) {
		tell(run->errors, &err);
		return NULL;
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d",
		 binary->debug.main ? binary->debug.main->fd : -1);
	ssize_t length = readlink(link, debug_path, sizeof(debug_path) - 1);
	debug_path[length > 0 ? length : 0] = '\0';
	check_binary(run, binary, path, debug_path);
	return binary;
}

static void check_with_libraries(struct checking *run, const char *path)
{
	size_t error_count = json_array_size(run->errors);
	SCOPED(binary) struct binary *binary = check_path(run, path);
	SCOPED(libraries) struct libraries libraries = { 0 };
	struct error err;

	if (!binary || run->skips_libraries || json_array_size(run->errors) > error_count)
		return;
	if (libraries_find(binary->file, path, &libraries, &err) < 0) {
		error_wrap(&err, 0, "cannot check the libraries of '%s'", path);
		tell(run->errors, &err);
		return;
	}
	for (size_t i = 0; i < libraries.list.count; i++) {
		const struct library *library = &libraries.list.items[i];

		if (library->path) {
			binary_free(check_path(run, library->path));
			continue;
		}
		error_set(
			&err, 0,
			"'%s' needs %s, which was not found or checked; put its directory in LD_LIBRARY_PATH",
			path, library->name);
		tell(run->notes, &err);
	}
}

static void tell_of_mapping(void *context, const char *path, const struct error *err)
{
	struct checking *run = context;

	tell(strcmp(path, VDSO_PATH) == 0 ? run->notes : run->errors, err);
}

static void check_process(struct checking *run, const struct target_access *access,
			  const struct task_ref *task)
{
	struct mapped_visitor visitor = { check_binary, tell_of_mapping, run,
					  run->debug_directories };
	char size[VALUE_TEXT_SIZE];
	uint64_t generated_bytes;
	struct error err;

	run->packages.access = access;
	run->packages.task = *task;
	run->has_known_jit = false;
	if (mapped_visit(access, task, &visitor, &generated_bytes, &err) < 0) {
		tell(run->errors, &err);
	} else if (generated_bytes && !run->function && !run->has_known_jit) {
		error_set(
			&err, 0,
			"process %u has %s for code made at run time, which needs frame pointers, and a perf map or jitdump for names; see RUNTIMES in cairn(1)",
			task->ids.pid, format_size(generated_bytes, size));
		tell(run->notes, &err);
	}
}

static int conclude(struct checking *run)
{
	struct error err;

	if (run->function && !run->result_count && !json_array_size(run->errors)) {
		error_set(
			&err, 0,
			"no function is called '%s'; it may be inlined everywhere, or stripped (see --debug-dir)",
			run->function);
		tell(run->errors, &err);
	}

	bool passes = !run->below_count && !json_array_size(run->errors);
	if (run->is_json)
		listing_print_json(json_pack("{s:b, s:O, s:O, s:O}", "passes", passes,
					     run->function ? "functions" : "files", run->results,
					     "notes", run->notes, "errors", run->errors),
				   JSON_INDENT(2));
	else if (!run->function && run->result_count)
		printf("%zu file%s checked, %zu below %g%% coverage\n", run->result_count,
		       plural(run->result_count), run->below_count, run->min_coverage);
	return listing_finish(passes ? EXIT_DONE : EXIT_FAILED);
}

/* In the worker, which also ends the report. */
static int check_found_processes(void *context, struct child_links *links)
{
	struct checking *run = context;

	for (size_t i = 0; i < run->processes.count; i++)
		check_process(run, &links->opener.access, &run->processes.items[i]);
	return conclude(run);
}

/* As in record, a confined worker parses what came from a process. */
static int check_processes(struct checking *run)
{
	uint32_t *ids = run->target.pids.items;
	struct policy policy = { .pids = ids,
				 .debug_directories = run->debug_directories.paths.items,
				 .debug_directory_count = run->debug_directories.paths.count };
	SCOPED(child) struct child opener = { 0 };
	SCOPED(child) struct child worker = { 0 };
	struct child_job job = { .name = "cairn-worker",
				 .opener = &opener,
				 .run = check_found_processes,
				 .context = run,
				 COMMAND_WORKER_LIMITS };
	struct error err;

	for (size_t i = 0; i < run->target.pids.count; i++) {
		struct task_ref task;
		int rc = mapped_find_process(ids[i], &task, &err);

		if (rc == 0 && !vector_push(&run->processes, task))
			rc = error_no_memory(&err);
		if (rc == 0) /* The user may have given a thread's ID. */
			ids[policy.pid_count++] = task.ids.pid;
		else
			tell(run->errors, &err);
	}
	fflush(stdout);

	bool has_started = opener_start(&opener, &policy, &err) == 0 &&
			   child_start_confined(&worker, &job, &err) == 0;
	int status = has_started ? child_finish(&worker, &err) : -ECHILD;
	if (status < 0)
		log_line("%s", err.text);
	return status < 0 ? EXIT_FAILED : status;
}

int check_main(int argc, char **argv)
{
	static const struct command_syntax syntax = {
		"check", help, "p:", long_options, OPERANDS_ANYWHERE, set_option
	};
	SCOPED(checking) struct checking run = { .min_coverage = DEFAULT_MIN_COVERAGE };
	struct error err;

	int status = options_read(&syntax, argc, argv, &run);
	if (status != OPTIONS_READ)
		return status;
	if (!run.paths.count && !run.target.pids.count) {
		/* A gate whose list of files came out empty must not pass. */
		error_set(&err, 0, "these options are for binaries; give a file or -p PID");
		if (run.has_file_option)
			return usage_error(&err);
		return listing_finish(host_report(run.is_json) ? EXIT_DONE : EXIT_FAILED);
	}

	struct proc_access host;
	proc_access_init(&host, NULL);
	run.packages = (struct package_search){ &host.access, .route = ROUTE_HOST_ROOT,
						.deadline_ns = UINT64_MAX };
	run.results = run.is_json ? json_array() : NULL;
	run.notes = json_array();
	run.errors = json_array();
	for (size_t i = 0; i < run.paths.count; i++)
		check_with_libraries(&run, run.paths.items[i]);
	return run.target.pids.count ? check_processes(&run) : conclude(&run);
}
