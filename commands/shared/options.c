#include "commands/shared/options.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/values.h"

int usage_error(const struct error *err)
{
	log_line("%s", err->text);
	return EXIT_USAGE;
}

static int refuse(const struct command_syntax *syntax, const char *word, const char *problem)
{
	log_line("'%s' %s; see 'cairn %s --help'", word, problem, syntax->name);
	return EXIT_USAGE;
}

int options_read(const struct command_syntax *syntax, int argc, char **argv, void *context)
{
	char letters[32];
	struct error err;

	snprintf(letters, sizeof(letters), "%c:h%s",
		 syntax->operands == OPERANDS_ANYWHERE ? '-' : '+', syntax->letters);
	opterr = 0;
	for (;;) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, letters, syntax->options, NULL);

		if (option == -1)
			break;
		if (option == 'h')
			return fputs(syntax->help, stdout) >= 0 && fflush(stdout) == 0 ?
				       EXIT_DONE :
				       EXIT_FAILED;
		if (option == '?')
			return refuse(syntax, word, "is not an option");
		if (option == ':') {
			log_line("%s needs a value; see 'cairn %s --help'", word, syntax->name);
			return EXIT_USAGE;
		}
		if (syntax->set(context, option, optarg, &err) < 0)
			return usage_error(&err);
	}
	while (optind < argc && syntax->operands == OPERANDS_ANYWHERE)
		if (syntax->set(context, OPTION_OPERAND, argv[optind++], &err) < 0)
			return usage_error(&err);
	if (optind < argc && syntax->operands == OPERANDS_NONE)
		return refuse(syntax, argv[optind],
			      "belongs to no option (a value with spaces needs quotes)");
	return OPTIONS_READ;
}

int option_rate(const char *text, unsigned *out_hz, struct error *err)
{
	if (parse_rate(text, out_hz))
		return 0;
	return error_set(err, -EINVAL,
			 "-F takes a whole number of samples a second, such as 99, not '%s'", text);
}

/* pidof separates with spaces and pgrep with line breaks. */
static int add_pids(struct target_options *target, const char *text, struct error *err)
{
	static const char separators[] = ", \t\r\n";
	struct cursor cur = cursor_over(text, strlen(text));

	cursor_bytes(&cur, strspn(text, separators));
	if (!cursor_remaining(&cur))
		return error_set(err, -EINVAL, "-p got no PID; check that the program is running");
	while (cursor_remaining(&cur)) {
		uint64_t pid = cursor_digits(&cur, 10);

		if (pid == 0 || pid > INT32_MAX)
			return error_set(
				err, -EINVAL,
				"-p takes process IDs, not '%s'; for a name, use -p \"$(pidof NAME)\"",
				text);
		if (!vector_push(&target->pids, pid))
			return error_no_memory(err);
		cursor_bytes(&cur, strspn(text + cur.offset, separators));
	}
	return 0;
}

int option_choice(const char *option, const char *text, const char *const *names, size_t count,
		  struct error *err)
{
	char list[256] = "";

	for (size_t i = 0, used = 0; i < count; i++) {
		if (!names[i])
			continue;
		if (strcasecmp(text, names[i]) == 0)
			return (int)i;
		used += snprintf(list + used, sizeof(list) - used, "%s%s",
				 !used	       ? "" :
				 i + 1 < count ? ", " :
						 " or ",
				 names[i]);
	}
	return error_set(err, -EINVAL, "%s takes %s, not '%s'", option, list, text);
}

int option_set_once(const char **slot, const char *value, const char *complaint, struct error *err)
{
	if (*slot || !value[0])
		return error_set(err, -EINVAL, "%s", complaint);
	*slot = value;
	return 0;
}

int target_options_set(struct target_options *target, int option, const char *value,
		       struct error *err)
{
	switch (option) {
	case 'p':
		return add_pids(target, value, err);
	case OPTION_CGROUP:
		return option_set_once(&target->cgroup, value,
				       "--cgroup takes one path; name a parent to get several",
				       err);
	case OPTION_UNIT:
		return option_set_once(&target->unit, value,
				       "--unit takes one name; name a slice to get several", err);
	case OPTION_CONTAINER:
		return option_set_once(&target->container, value,
				       "--container takes one name, or the start of one ID", err);
	case OPTION_POD:
		return option_set_once(&target->pod, value, "--pod takes one name or UID", err);
	default:
		return 0;
	}
}

unsigned target_options_count(const struct target_options *target)
{
	return (target->pids.count > 0) + !!target->cgroup + !!target->unit + !!target->container +
	       !!target->pod;
}
