/* One request to Pyroscope's /ingest, and what its outcome calls for. */
#pragma once

#include <curl/curl.h>

#include "commands/push/options.h"
#include "output/pprof/wire.h"
#include "output/profile.h"

struct error;

enum reply {
	REPLY_ACCEPTED,
	REPLY_LATER, /* The server is busy, or it or its back end is out of reach. */
	REPLY_RATE_LIMITED, /* It may pass later, unless it is larger than a whole burst may be. */
	REPLY_INVALID, /* This profile will never pass. */
	REPLY_TOO_LARGE,
	REPLY_MISCONFIGURED, /* No profile will pass until someone acts. */
};

enum {
	SECRET_SIZE = 8192,
	RESPONSE_SIZE = 8192, /* Pyroscope lists all the labels before it gives the cause. */
};

struct server {
	const struct server_options *options;
	CURL *curl;
	char *endpoint; /* With the query's fixed part. */
	struct curl_slist *headers;
	char secret[SECRET_SIZE];
	char proxy_secret[SECRET_SIZE];
	char response[RESPONSE_SIZE];
	char curl_error[CURL_ERROR_SIZE];
};

/* Borrows the options. Fails with -EINVAL for a bad URL. It needs its deinit either way. */
int server_init(struct server *server, const struct server_options *options, struct error *err);
void server_deinit(struct server *server);

/* Unless the profile is accepted, `err` says why, and holds no credentials. */
enum reply server_upload(struct server *server, const struct byte_buffer *body,
			 struct profile_span time, struct error *err);
