#include <errno.h>

#include "daemon/host/package_data.h"
#include "daemon/pipeline/advice/runtime_remedies.h"
#include "daemon/pipeline/advice/stack_remedies.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/unit.h"

#define KNOWN FLAGS_ARE_KNOWN
#define PRESERVE "-XX:+PreserveFramePointer"

/* A '|' stands for the NUL after each word. */
static const struct flags_case {
	const char *name;
	const char *arguments;
	const char *environment;
	uint32_t want;
} flags[] = {
	{ "none", "java|Main|", "HOME=/|", KNOWN },
	{ "on the command line", "java|-cp|a.jar|" PRESERVE "|Main|", "",
	  KNOWN | FLAG_JVM_FRAME_POINTERS },
	{ "after the class", "java|-Xmx1g|Main|" PRESERVE "|@file|", "", KNOWN },
	{ "after the jar", "java|-jar|a.jar|" PRESERVE "|", "", KNOWN },
	{ "for a tool's JVM", "javac|-d|out|-J" PRESERVE "|A.java|", "",
	  KNOWN | FLAG_JVM_FRAME_POINTERS },
	{ "in a variable", "java|Main|", "A=1|JAVA_TOOL_OPTIONS=-Xmx1g  '" PRESERVE "'|",
	  KNOWN | FLAG_JVM_FRAME_POINTERS },
	{ "in a variable that the JVM ignores", "java|Main|", "JAVA_OPTS=-Dperf " PRESERVE "|",
	  KNOWN },
	{ "turned off again", "java|-XX:-PreserveFramePointer|Main|",
	  "JDK_JAVA_OPTIONS=" PRESERVE "|", KNOWN },
	{ "in the variable that wins", "java|-XX:-PreserveFramePointer|Main|",
	  "_JAVA_OPTIONS=" PRESERVE "|", KNOWN | FLAG_JVM_FRAME_POINTERS },
	{ "options in a file", "java|@options|Main|", "", 0 },
	{ "Node", "node|--perf_prof|a.js|", "NODE_OPTIONS=--interpreted-frames-native-stack|",
	  KNOWN | FLAG_NODE_MAP | FLAG_NODE_INTERPRETED_FRAMES },
	{ "Python", "python3|-X|perf|a.py|", "", KNOWN | FLAG_PYTHON_MAP },
	{ "a script called perf", "python3|perf|", "PYTHONPERFSUPPORT=0|", KNOWN },
	{ "Python's variable", "python3|", "PYTHONPERFSUPPORT=1|", KNOWN | FLAG_PYTHON_MAP },
	{ ".NET", "dotnet|", "DOTNET_PerfMapEnabled=3|", KNOWN | FLAG_DOTNET_MAP },
	{ "Erlang", "beam.smp|-JPperf|true|--|", "", KNOWN | FLAG_ERLANG_MAP },
	{ "Ruby", "ruby|", "RUBYOPT=--yjit-perf|", KNOWN | FLAG_RUBY_MAP },
	{ "PHP", "php|-d|opcache.jit_debug=0x10|", "", KNOWN | FLAG_PHP_MAP },
	{ "Wasmtime", "wasmtime|run|--profile|jitdump|a.wasm|", "", KNOWN | FLAG_WASMTIME_MAP },
};

static char *with_nuls(const char *text)
{
	char *copy = strdup(text);

	for (char *bar = copy; (bar = strchr(bar, '|'));)
		*bar++ = '\0';
	return copy;
}

static void check_flags(void **state)
{
	const struct flags_case *row = *state;
	SCOPED(heap) char *arguments = with_nuls(row->arguments);
	SCOPED(heap) char *environment = with_nuls(row->environment);

	assert_int_equal(runtime_flags_find(arguments, strlen(row->arguments), environment,
					    strlen(row->environment)),
			 row->want);
}

static const struct runtime_case {
	const char *name;
	const char *path;
	struct runtime_facts facts;
	const char *want;
} runtime_cases[] = {
	{ "JDK 11",
	  "libjvm.so",
	  { .flags = KNOWN, .version.names = PRESENCE_ABSENT },
	  "this Java cannot write a perf map; that needs HotSpot of JDK 16 or later" },
	{ "a JVM of which nothing is known",
	  "libjvm.so",
	  { .flags = 0 },
	  "from HotSpot of JDK 16 on, run java with " PRESERVE
	  " -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, unless that is so already; or, while it runs, run 'jcmd PID Compiler.perfmap' before the recording ends" },
	{ ".NET 6",
	  "libcoreclr.so",
	  { .flags = KNOWN, .version.names = PRESENCE_FOUND },
	  "set DOTNET_PerfMapEnabled=1" },
	{ ".NET 5",
	  "libcoreclr.so",
	  { .flags = KNOWN, .version.names = PRESENCE_ABSENT },
	  "set COMPlus_PerfMapEnabled=1" },
	{ ".NET 5, given the later spelling",
	  "libcoreclr.so",
	  { .flags = KNOWN | FLAG_DOTNET_MAP, .version.names = PRESENCE_ABSENT },
	  "set COMPlus_PerfMapEnabled=1" },
	{ "a flag in a file, which only the map shows",
	  "php8.2",
	  { .flags = KNOWN, .has_map = true },
	  "its perf map or jitdump leaves this code out; no flag is missing" },
	{ "code that a library made in Python",
	  "libpython3.12.so.1.0",
	  { .flags = KNOWN, .version.names = PRESENCE_FOUND },
	  "have whatever made this code write /tmp/perf-PID.map or a jitdump" },
};

static void check_runtime(void **state)
{
	const struct runtime_case *row = *state;
	struct runtime_facts facts = row->facts;
	struct remedy_text remedy = { 0 };

	facts.runtime = runtime_of_path(row->path);
	remedy_for_jit_names(&facts, &(struct advice_setting){ .command = ADVISING_RECORD },
			     &remedy);
	assert_string_equal(remedy.text, row->want);
}

#define DEBIAN OS_RELEASE, "NAME=x\nID=debian\n"
#define FROM_DEBIAN \
	" (the distribution's are in the archive debian-debug), or add --debuginfod with DEBUGINFOD_URLS=https://debuginfod.debian.net"

static const struct package_case {
	const char *name;
	const char *path;
	const char *files[8]; /* Each path, and then what the opener would give for it. */
	const char *want;
} packages[] = {
	{ "dpkg, listed under /lib",
	  "/usr/lib/libz.so.1",
	  { DEBIAN, DPKG_LISTS, "libz-dev.list/a.md5sums/zlib1g:amd64.list/",
	    (DPKG_LISTS "/libz-dev.list"), "/opt/lib/libz.so.1\n/lib/libz.so.1.a\n",
	    (DPKG_LISTS "/zlib1g:amd64.list"), "/.\n/lib/libz.so.1\n" },
	  "install zlib1g-dbgsym" FROM_DEBIAN },
	{ "another architecture",
	  "/usr/lib/libz.so.1",
	  { DEBIAN, DPKG_LISTS, "zlib1g:i386.list/", (DPKG_LISTS "/zlib1g:i386.list"),
	    "/usr/lib/libz.so.1\n" },
	  "install zlib1g-dbgsym:i386" FROM_DEBIAN },
	{ "one with no -dbgsym",
	  "/usr/bin/python3.12",
	  { OS_RELEASE, "ID=ubuntu\n", DPKG_LISTS, "python3.12-minimal.list/",
	    (DPKG_LISTS "/python3.12-minimal.list"), "/usr/bin/python3.12\n" },
	  "install python3.12-dbg, or add --debuginfod with DEBUGINFOD_URLS=https://debuginfod.ubuntu.com" },
	{ "in no package",
	  "/usr/bin/mine",
	  { DEBIAN, DPKG_LISTS, "a.list/", (DPKG_LISTS "/a.list"), "/a\n" },
	  "install its debug symbols in /usr/lib/debug or a --debug-dir, or build it without stripping its symbols" },
	{ "apk",
	  "/usr/lib/libssl.so.3",
	  { VENDOR_OS_RELEASE, "ID=alpine\n", APK_LIST,
	    "P:a\no:a\nF:etc\nR:libssl.so.3\n\nP:libssl3\no:openssl\nF:usr/lib\nR:libssl.so.3\n" },
	  "install openssl-dbg" },
	{ "pacman",
	  "/usr/bin/ssh",
	  { OS_RELEASE, "ID=arch\n", PACMAN_LISTS, "open-ssh-9.9p1-2/",
	    (PACMAN_LISTS "/open-ssh-9.9p1-2/files"), "%FILES%\nusr/\nusr/bin/ssh\n" },
	  "install open-ssh-debug (the distribution's are in the repositories core-debug and extra-debug), or add --debuginfod with DEBUGINFOD_URLS=https://debuginfod.archlinux.org" },
	{ "rpm, beside dpkg's tools",
	  "/usr/bin/ssh",
	  { OS_RELEASE, "ID=\"rhel\"\n", DPKG_LISTS, "./../", OLD_RPM_DATABASE, "" },
	  "run dnf debuginfo-install $(rpm -qf /usr/bin/ssh)" },
	{ "a path that is not for a shell",
	  "/usr/bin/a;b",
	  { RPM_DATABASE, "" },
	  "run dnf debuginfo-install $(rpm -qf FILE)" },
	{ "no list of packages",
	  "/usr/bin/a",
	  { OS_RELEASE, "ID=fedora\n" },
	  "install its debug symbols, if it is from a package that has them, or add --debuginfod with DEBUGINFOD_URLS=https://debuginfod.fedoraproject.org" },
};

static int open_listed(void *context, const struct file_request *request)
{
	const struct package_case *row = context;

	for (size_t i = 0; i < ARRAY_LEN(row->files) && row->files[i]; i += 2)
		if (strcmp(row->files[i], request->path) == 0)
			return file_holding(row->files[i + 1], strlen(row->files[i + 1]));
	return -1;
}

static void check_package(void **state)
{
	const struct package_case *row = *state;
	struct target_access access = { .open = open_listed, .context = *state };
	struct package_search search = { &access, .route = ROUTE_HOST_ROOT,
					 .deadline_ns = UINT64_MAX };
	struct binary_facts facts = { .names_debug_file = true,
				      .package = package_find(&search, row->path) };
	struct remedy_text remedy = { 0 };

	facts.package.is_in_container = false; /* Each opening makes a new file here. */
	remedy_for_symbols(&facts, row->path,
			   &(struct advice_setting){ .command = ADVISING_RECORD }, &remedy);
	assert_string_equal(remedy.text, row->want);
}

static void a_search_that_runs_out_of_time_claims_nothing(void **state)
{
	struct target_access access = { .open = open_listed, .context = (void *)&packages[0] };
	struct package found =
		package_find(&(struct package_search){ .access = &access }, packages[0].path);

	assert_false(found.is_unowned || found.name[0]);
}

static void names_kept_from_another_root_change_no_answer(void **state)
{
	for (size_t pair = 0; pair < ARRAY_LEN(packages) * ARRAY_LEN(packages); pair++) {
		const struct package_case *first = &packages[pair / ARRAY_LEN(packages)];
		const struct package_case *second = &packages[pair % ARRAY_LEN(packages)];
		struct target_access access = { .open = open_listed, .context = (void *)second };
		struct package_search search = { &access, .deadline_ns = UINT64_MAX };
		struct package want = package_find(&search, second->path);
		SCOPED(heap) char *names = NULL;

		search.dpkg_names = &names;
		access.context = (void *)first;
		package_find(&search, first->path);
		access.context = (void *)second;

		struct package found = package_find(&search, second->path);
		assert_string_equal(found.name, want.name);
		assert_int_equal(found.manager, want.manager);
		assert_int_equal(found.is_unowned, want.is_unowned);
	}
}

/* The process exits after so many requests, and then only the host's root can be reached. */
struct exiting_process {
	int requests_left;
	int mapped_fd;
};

static int open_until_exit(void *context, const struct file_request *request)
{
	struct exiting_process *process = context;

	if (process->requests_left-- <= 0 && request->route != ROUTE_HOST_ROOT)
		return -ESRCH;
	return request->kind == FILE_MAPPED ? dup(process->mapped_fd) :
					      open_listed((void *)&packages[0], request);
}

static void the_package_is_found_whenever_the_process_exits(void **state)
{
	struct exiting_process process = { .mapped_fd = file_holding("", 0) };
	struct target_access access = { .open = open_until_exit, .context = &process };
	struct package_search search = { &access, .deadline_ns = UINT64_MAX };
	struct elf_file file = { 0 };

	assert_int_equal(fstat(process.mapped_fd, &file.status), 0);
	for (int requests = 0; process.requests_left <= 0; requests++) {
		struct binary_facts facts = { 0 };

		process.requests_left = requests;
		binary_facts_find_package_of_mapped(&facts, &file, packages[0].path, search);
		assert_string_equal(facts.package.name, "zlib1g:amd64");
		assert_string_equal(facts.package.distribution, "debian");
	}
	close(process.mapped_fd);
}

static void options_of_cairn_that_are_on_are_not_advised(void **state)
{
	struct binary_facts own = { .package.is_unowned = true };
	struct binary_facts packaged = {
		.names_debug_file = true, .package = { "debian", "libc6", .manager = MANAGER_DPKG }
	};
	struct advice_setting setting = { ADVISING_RECORD, .has_debug_directory = true,
					  .downloads = true, .samples_by_period = true };
	struct remedy_text remedies[4] = { 0 };

	remedy_for_symbols(&own, "/app", &setting, &remedies[0]);
	assert_null(strstr(remedies[0].text, "--debug-dir"));
	remedy_for_symbols(&packaged, "/lib/libc.so.6", &setting, &remedies[1]);
	assert_string_equal(
		remedies[1].text,
		"install libc6-dbg, or add https://debuginfod.debian.net to DEBUGINFOD_URLS");
	setenv("DEBUGINFOD_URLS", "https://debuginfod.debian.net/", true);
	remedy_for_symbols(&packaged, "/lib/libc.so.6", &setting, &remedies[2]);
	unsetenv("DEBUGINFOD_URLS");
	assert_string_equal(remedies[2].text, "install libc6-dbg");
	remedy_for_stack(CAUSE_RING_FULL, &own, false, &setting, &remedies[3]);
	assert_string_equal(remedies[3].text, "cairn fell behind; raise --period");
}

static void only_c_is_given_the_flags_of_gcc(void **state)
{
	static const char *const gcc_flags[] = { "with -fno-omit-frame-pointer",
						 "-fasynchronous-unwind-tables", "with -g",
						 "-marm" };

	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
			struct remedy_text remedy = { 0 };
			bool has_flag = false;

			remedy_for_stack(
				cause, &(struct binary_facts){ .language = language }, false,
				&(struct advice_setting){ .command = ADVISING_RECORD }, &remedy);
			for (size_t i = 0; i < ARRAY_LEN(gcc_flags); i++)
				has_flag |= strstr(remedy.text, gcc_flags[i]) != NULL;
			assert_int_equal(has_flag,
					 language == LANGUAGE_C && remedy_needs_binary(cause));
		}
	}
}

static void every_stored_reason_leads_back_to_its_cause(void **state)
{
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		char reason[CAUSE_TEXT_SIZE];

		cause_describe(cause, "/bin/app", reason);
		assert_int_equal(cause_of_reason(reason),
				 cause == CAUSE_NO_ARM_DATA ? CAUSE_NO_UNWIND_DATA : cause);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_kept_from_another_root_change_no_answer),
		cmocka_unit_test(a_search_that_runs_out_of_time_claims_nothing),
		cmocka_unit_test(the_package_is_found_whenever_the_process_exits),
		cmocka_unit_test(options_of_cairn_that_are_on_are_not_advised),
		cmocka_unit_test(only_c_is_given_the_flags_of_gcc),
		cmocka_unit_test(every_stored_reason_leads_back_to_its_cause),
	};

	unsetenv("DEBUGINFOD_URLS");
	return RUN_TABLE(flags, check_flags) + RUN_TABLE(runtime_cases, check_runtime) +
	       RUN_TABLE(packages, check_package) + RUN_TESTS(tests);
}
