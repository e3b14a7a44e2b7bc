#include "daemon/access/user.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/scoped.h"
#include "base/vector.h"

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
	return popen(command, "re"); /* NOLINT(cert-env33-c) */
}

/* Sets HOME, USER and LOGNAME. Returns false if the host has no account with this ID. */
static bool take_account_variables(uid_t uid)
{
	char command[64];

	snprintf(command, sizeof(command), "getent passwd %u 2>/dev/null", uid);
	SCOPED(command) FILE *answer = ask_host(command);
	const struct passwd *account = answer ? fgetpwent(answer) : NULL;
	if (!account)
		return false;
	setenv("HOME", account->pw_dir, true);
	setenv("USER", account->pw_name, true);
	setenv("LOGNAME", account->pw_name, true);
	return true;
}

static bool take_groups(const struct user *user, bool has_account)
{
	SCOPED(command)
	FILE *answer = has_account ? ask_host("id -G -- \"$USER\" 2>/dev/null") : NULL;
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
	SCOPED(command) FILE *answer = ask_host("getent group cairn 2>/dev/null");
	const struct group *group = answer ? fgetgrent(answer) : NULL;

	return group ? group->gr_gid : getegid();
}
