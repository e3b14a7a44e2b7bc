/* Whether the daemon does its job: the state that `status` shows, and the verdict of --check. */
#pragma once

#include "base/error.h"
#include "daemon/service/state.h"
#include "output/history/store.h"

enum health {
	HEALTH_OK,
	HEALTH_PAUSED,
	HEALTH_STALLED,
	HEALTH_STOPPED,
	/* Only the check finds these two, which take a look at the history. */
	HEALTH_LOSING,
	HEALTH_UNREADABLE,
	HEALTH_COUNT,
};

const char *health_name(enum health health);

/* By the daemon's own account. If that cannot be read, `state` is all zero. */
enum health health_of_daemon(bool is_running, const struct daemon_state *state, int64_t now_ms);

struct health_verdict {
	enum health health;
	char reason[sizeof(struct error)]; /* With its remedy; "" if the health is HEALTH_OK. */
};

/* Says why for one of the four states that the daemon's own account gives. */
struct health_verdict health_explain(enum health health, const struct daemon_state *state);

/* For a daemon that is well by its own account. Fails only if that cannot be checked. */
int health_check_history(const struct store *store, const struct daemon_state *state,
			 int64_t now_ms, struct health_verdict *out, struct error *err);
