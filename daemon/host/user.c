#include "daemon/host/user.h"

#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/scoped.h"
#include "base/vector.h"

enum {
	MAX_ENTRY_BYTES = 4096,
	/* In the entries of passwd(5) and group(5). */
	NAME_FIELD = 0,
	ID_FIELD = 2,
	HOME_FIELD = 5,
};

DEFINE_SCOPED(command, FILE, pclose)

static bool read_id(const char *variable, unsigned *out)
{
	const char *text = getenv(variable);
	struct cursor cur = cursor_over(text, text ? strlen(text) : 0);
	uint64_t id = cursor_digits(&cur, 10);

	*out = id;
	return !cur.failed && !cursor_remaining(&cur) && id < UINT32_MAX;
}

bool user_behind_sudo(struct user *out)
{
	return geteuid() == 0 && read_id("SUDO_UID", &out->uid) && read_id("SUDO_GID", &out->gid) &&
	       out->uid != 0;
}

/* The commands hold only constants and numbers, so the shell runs no text from outside. */
static FILE *ask_host(const char *command)
{
	char script[128];

	/* The system's directories come first: PATH may lack them, and this may run as root. */
	snprintf(script, sizeof(script), "PATH=/usr/bin:/bin:$PATH; %s 2> /dev/null", command);
	return popen(script, "re"); /* NOLINT(cert-env33-c) */
}

/* Splits the line that getent prints at its colons. Returns false if it has too few fields. */
static bool ask_for_entry(const char *command, char line[MAX_ENTRY_BYTES], char **fields,
			  size_t count)
{
	SCOPED(command) FILE *answer = ask_host(command);
	char *rest = answer ? fgets(line, MAX_ENTRY_BYTES, answer) : NULL;

	for (size_t i = 0; i < count; i++)
		fields[i] = strsep(&rest, ":");
	return rest;
}

/* Sets HOME, USER and LOGNAME. Returns false if the host has no account with this ID. */
static bool take_account_variables(uid_t uid)
{
	char command[64], line[MAX_ENTRY_BYTES], *fields[HOME_FIELD + 1];

	snprintf(command, sizeof(command), "getent passwd %u", uid);
	if (!ask_for_entry(command, line, fields, ARRAY_LEN(fields)))
		return false;
	setenv("HOME", fields[HOME_FIELD], true);
	setenv("USER", fields[NAME_FIELD], true);
	setenv("LOGNAME", fields[NAME_FIELD], true);
	return true;
}

static bool take_groups(const struct user *user, bool has_account)
{
	SCOPED(command)
	FILE *answer = has_account ? ask_host("id -G -- \"$USER\"") : NULL;
	SCOPED(vector) VECTOR(gid_t) groups = { 0 };
	bool ok = !has_account || vector_push(&groups, user->gid);

	for (char word[16]; ok && answer && fscanf(answer, " %15[0-9]", word) == 1;) {
		gid_t group = strtoul(word, NULL, 10);

		ok = group == user->gid || vector_push(&groups, group);
	}
	return ok && setgroups(groups.count, groups.items) == 0;
}

bool user_become(const struct user *user)
{
	if (user->uid == geteuid())
		return true;
	return take_groups(user, take_account_variables(user->uid)) &&
	       setresgid(user->gid, user->gid, user->gid) == 0 &&
	       setresuid(user->uid, user->uid, user->uid) == 0;
}

gid_t user_service_group(void)
{
	char line[MAX_ENTRY_BYTES], *fields[ID_FIELD + 1];

	if (!ask_for_entry("getent group cairn", line, fields, ARRAY_LEN(fields)))
		return getegid();
	return strtoul(fields[ID_FIELD], NULL, 10);
}
