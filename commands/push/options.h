/* The options of `cairn push`. Strings are borrowed from argv. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	SERIES_NAME_SIZE = 4096
};

struct server_options {
	const char *url;
	char series_name[SERIES_NAME_SIZE]; /* Such as cairn{host=db1}. */
	/* The rest may be NULL. */
	const char *tenant;
	const char *proxy;
	const char *basic_file;
	const char *bearer_file;
	const char *proxy_auth_file;
	const char *ca_file;
	const char *certificate_file;
	const char *key_file;
};

struct push_options {
	struct server_options server;
	const char *store_path;
	const char *state_path; /* NULL for the default. */
	int64_t max_age_ms;
	bool once;
};

/* Returns OPTIONS_READ or an exit status, as options_read does. */
int push_options_read(int argc, char **argv, struct push_options *out);
