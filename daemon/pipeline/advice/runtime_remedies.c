#include "daemon/pipeline/advice/runtime_remedies.h"

#include <ctype.h>
#include <errno.h>

#define JCMD "run 'jcmd PID Compiler.perfmap'"
#define NEEDS_BPF \
	"the script's functions need BPF, so run cairn as root where cairn check says that BPF works"

/* Adds those of the wanted options that are off. What is not known of them becomes a condition. */
static void add_options(const struct runtime_facts *facts, uint32_t wanted,
			const struct runtime_feature *feature, enum presence presence,
			struct remedy_text *out)
{
	const struct named_runtime *runtime = facts->runtime;

	if (presence == PRESENCE_UNKNOWN && feature->since)
		remedy_add(out, "from %s on, ", feature->since);
	remedy_add(out, "%s", runtime->how);
	if (presence == PRESENCE_ABSENT)
		remedy_add(out, " %s", runtime->older_option.text);
	for (size_t i = 0; presence != PRESENCE_ABSENT && i < MAX_RUNTIME_OPTIONS; i++)
		if (runtime->options[i].flag & wanted & ~facts->flags)
			remedy_add(out, " %s", runtime->options[i].text);
	if (!(facts->flags & FLAGS_ARE_KNOWN))
		remedy_add(out, ", unless that is so already");
}

static void add_naming_options(const struct runtime_facts *facts, struct remedy_text *out)
{
	add_options(facts, UINT32_MAX, &facts->runtime->names, facts->version.names, out);
}

/* The JVM's perf map is of one moment, and the daemon cannot wait for the moment of its exit. */
static void remedy_for_jvm_names(const struct runtime_facts *facts,
				 const struct advice_setting *setting, struct remedy_text *out)
{
	if (setting->command != ADVISING_RECORD) {
		if (facts->version.names == PRESENCE_UNKNOWN)
			remedy_add(out, "from %s on, ", facts->runtime->names.since);
		remedy_add(out, JCMD " now and then, to list the code that it has at that moment");
	} else if (facts->flags & FLAG_JVM_MAP) {
		remedy_add(
			out,
			"it lists its code only when it exits, without what it has dropped by then; if it outlives the recording, " JCMD
			" before that ends");
	} else {
		add_naming_options(facts, out);
		remedy_add(out, "; or, while it runs, " JCMD " before the recording ends");
	}
}

static const char *way_to_read_runtimes(const struct advice_setting *setting)
{
	return setting->command == ADVISING_DAEMON ? "set runtimes = yes in cairn.conf" :
						     "leave out --no-runtimes";
}

static const char *reason_of_refusal(int refusal)
{
	switch (refusal) {
	case -ENOTSUP:
		return "this version of HotSpot is not known, and cairn reads only JDK 8 to 25";
	case -EAGAIN:
		return "the JVM was still starting";
	case -ESRCH:
		return "the JVM exited before cairn could read it";
	case -ENOMEM:
		return "cairn reads up to 256 JVMs at a time";
	case -EPERM:
	case -EACCES:
		return "cairn may not read the JVM's memory, so run it as root";
	default:
		return "the JVM's binary or its memory could not be opened";
	}
}

bool remedy_for_unread_java(const struct runtime_facts *facts, int refusal,
			    const struct advice_setting *setting, struct remedy_text *out)
{
	bool is_java = facts->runtime && facts->runtime->names.flag == FLAG_JVM_MAP;
	/* A JVM lists its code at its exit at the latest, and only `record` waits for that. */
	bool has_no_remedy =
		refusal == -EAGAIN || (refusal == -ESRCH && setting->command != ADVISING_RECORD);

	if (is_java && setting->skips_runtimes)
		remedy_add(out, "%s; or else ", way_to_read_runtimes(setting));
	else if (is_java && setting->unwinds_by_fp_alone)
		remedy_add(out, "leave out --unwind fp; or else ");
	else if (refusal)
		remedy_add(out, "%s; %s", reason_of_refusal(refusal),
			   has_no_remedy ? "nothing needs doing" : "another way is this: ");
	return has_no_remedy;
}

bool remedy_for_unread_javascript(const struct runtime_facts *facts,
				  const struct advice_setting *setting, struct remedy_text *out)
{
	if (!facts->has_known_v8)
		return false;
	if (setting->skips_runtimes) {
		remedy_add(out, "%s; or else ", way_to_read_runtimes(setting));
	} else if (!setting->reads_runtimes) {
		remedy_add(out, "%s; or else ", NEEDS_BPF);
	} else if (setting->unwinds_by_fp_alone) {
		remedy_add(out, "leave out --unwind fp; or else ");
	} else {
		remedy_add(
			out,
			"this code is not JavaScript's, or these samples came before cairn had recognized Node; only a perf map could name it");
		return true;
	}
	return false;
}

void remedy_for_jit_names(const struct runtime_facts *facts, const struct advice_setting *setting,
			  struct remedy_text *out)
{
	const struct named_runtime *runtime = facts->runtime;

	if (runtime && runtime->names.flag == FLAG_JVM_MAP &&
	    facts->version.names != PRESENCE_ABSENT)
		remedy_for_jvm_names(facts, setting, out);
	else if (facts->has_map)
		remedy_add(out, "its perf map or jitdump leaves this code out; no flag is missing");
	else if (!runtime || !runtime->names.flag || runtime->names_interpreted_code)
		remedy_add(out,
			   "have whatever made this code write /tmp/perf-PID.map or a jitdump");
	else if (facts->version.names == PRESENCE_ABSENT && !runtime->older_option.flag)
		remedy_add(out, "this %s cannot write a perf map; that needs %s or later",
			   runtime->name, runtime->names.since);
	else if (facts->flags &
		 (facts->version.names == PRESENCE_ABSENT ? runtime->older_option.flag :
							    runtime->names.flag))
		remedy_add(
			out,
			"it was told to write a perf map, but has none in its /tmp; that must be writable, and an option must come before the program's name");
	else
		add_naming_options(facts, out);
}

void remedy_for_jit_stacks(const struct runtime_facts *facts, struct remedy_text *out)
{
	const struct named_runtime *runtime = facts->runtime;

	if (!runtime || runtime->names_interpreted_code)
		remedy_add(out, "whatever made this code must keep frame pointers in it");
	else if (!runtime->stacks.flag)
		remedy_add(out, "%s has no flag that would keep them in this code", runtime->name);
	else if (facts->version.stacks == PRESENCE_ABSENT)
		remedy_add(out, "this %s cannot keep them; that needs %s or later", runtime->name,
			   runtime->stacks.since);
	else if (facts->flags & runtime->stacks.flag)
		remedy_add(
			out,
			"%s was told to keep them, and has none there all the same; no flag is missing",
			runtime->name);
	else
		add_options(facts, runtime->stacks.flag, &runtime->stacks, facts->version.stacks,
			    out);
}

/* A flag that makes the interpreter name its functions in a perf map does without all that. */
static void add_flag_for_scripts(const struct runtime_facts *facts, struct remedy_text *out)
{
	const struct named_runtime *runtime = facts->runtime;

	if (!runtime || !runtime->names_interpreted_code || facts->has_map ||
	    (facts->flags & runtime->names.flag) || facts->version.names == PRESENCE_ABSENT)
		return;
	remedy_add(out, "; or ");
	add_naming_options(facts, out);
}

void remedy_for_interpreter(const struct runtime_build *build, const struct runtime_facts *facts,
			    const struct advice_setting *setting, struct remedy_text *out)
{
	if (!runtime_is_known(build)) {
		remedy_add(out,
			   "this build%s%s is not known, and cairn reads only the frames of %s %s",
			   isdigit(build->version[0]) ? " of version " :
			   build->version[0]	      ? " " :
							"",
			   build->version, build->runtime->name, build->runtime->known_versions);
		add_flag_for_scripts(facts, out);
	} else if (setting->skips_runtimes) {
		remedy_add(out, "for the script's functions, %s", way_to_read_runtimes(setting));
	} else if (!setting->reads_runtimes) {
		remedy_add(out, NEEDS_BPF);
		add_flag_for_scripts(facts, out);
	} else {
		remedy_add(
			out,
			"these samples ran none of the script's code, or came before cairn had recognized it");
	}
}
