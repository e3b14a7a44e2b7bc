#include "commands/push/server.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"

enum {
	CONNECT_SECONDS = 10,
	REQUEST_SECONDS = 30,
	/* A response that shares this many bytes in a row with a secret is not shown. */
	ECHO_LENGTH = 8,
	/* A long response loses its middle, as the cause comes last. */
	SHOWN_HEAD = 200,
	SHOWN_TAIL = 300,
};

DEFINE_SCOPED(url, CURLU, curl_url_cleanup)
DEFINE_SCOPED(curl_text, char, curl_free)

/* A message names the option and not the file, in case the secret was given in its place. */
static int read_secret(const char *option, const char *path, bool is_pair, char out[SECRET_SIZE],
		       struct error *err)
{
	SCOPED(stream) FILE *file = fopen(path, "re");
	size_t length = file ? fread(out, 1, SECRET_SIZE - 1, file) : 0;

	if (!file || ferror(file))
		return error_from_errno(err, "cannot read the file that %s names", option);

	bool is_valid = length < SECRET_SIZE - 1;
	while (length > 0 && (out[length - 1] == '\n' || out[length - 1] == '\r'))
		length--;
	out[length] = '\0';
	for (size_t i = 0; i < length; i++)
		is_valid &= (unsigned char)out[i] >= (is_pair ? ' ' : '!');
	if (!is_valid || !length || (is_pair && !strchr(out, ':')))
		return error_set(err, -EBADMSG,
				 "the file that %s names must hold one line of under 8 KiB: %s",
				 option, is_pair ? "USER:PASSWORD" : "the token alone");
	return 0;
}

/* libcurl takes these, unlike the server's, for URL-encoded. */
static int load_proxy_credentials(struct server *server, struct error *err)
{
	const char *secret = server->proxy_secret;
	char pair[3 * SECRET_SIZE];
	size_t length = 0;
	int rc = read_secret("--proxy-auth-file", server->options->proxy_auth_file, true,
			     server->proxy_secret, err);
	if (rc < 0)
		return rc;

	for (; *secret; secret++)
		length += snprintf(pair + length, sizeof(pair) - length,
				   *secret == '%' ? "%c25" : "%c", *secret);
	curl_easy_setopt(server->curl, CURLOPT_PROXYUSERPWD, pair);
	return 0;
}

/* They are read for each request, so that they can be replaced without a restart. */
static int load_credentials(struct server *server, struct error *err)
{
	const struct server_options *options = server->options;
	int rc = 0;

	if (options->basic_file) {
		rc = read_secret("--basic-auth-file", options->basic_file, true, server->secret,
				 err);
		curl_easy_setopt(server->curl, CURLOPT_USERPWD, server->secret);
	} else if (options->bearer_file) {
		rc = read_secret("--bearer-file", options->bearer_file, false, server->secret, err);
		curl_easy_setopt(server->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(server->curl, CURLOPT_XOAUTH2_BEARER, server->secret);
	}
	return rc == 0 && options->proxy_auth_file ? load_proxy_credentials(server, err) : rc;
}

static int make_endpoint(struct server *server, struct error *err)
{
	const struct server_options *options = server->options;
	SCOPED(url) CURLU *url = curl_url();
	SCOPED(curl_text) char *scheme = NULL;

	if (curl_url_set(url, CURLUPART_URL, options->url, 0) != CURLUE_OK ||
	    curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) != CURLUE_OK ||
	    (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
		return error_set(
			err, -EINVAL,
			"--url takes an http or https address, such as http://localhost:4040");
	if ((options->basic_file || options->bearer_file) && strcmp(scheme, "http") == 0)
		log_line("warning: over http, the credentials travel in the clear");

	size_t length = strlen(options->url);
	while (options->url[length - 1] == '/')
		length--;

	/* A host may be called "ingest" too. */
	const char *last = memrchr(options->url, '/', length);
	if (last && last[-1] != '/' && options->url + length - last == strlen("/ingest") &&
	    strncmp(last, "/ingest", strlen("/ingest")) == 0)
		length = last - options->url;

	SCOPED(curl_text) char *name = curl_easy_escape(server->curl, options->series_name, 0);
	char *endpoint;
	if (!name || asprintf(&endpoint, "%.*s/ingest?name=%s&format=pprof&spyName=cairn",
			      (int)length, options->url, name) < 0)
		return error_no_memory(err);
	server->endpoint = endpoint;
	return 0;
}

static bool add_header(struct server *server, const char *name, const char *value)
{
	char line[512];

	snprintf(line, sizeof(line), "%s: %s", name, value);
	struct curl_slist *headers = curl_slist_append(server->headers, line);
	if (headers)
		server->headers = headers;
	return headers;
}

static size_t keep_response(char *bytes, size_t size, size_t count, void *context)
{
	struct server *server = context;
	size_t used = strlen(server->response), room = RESPONSE_SIZE - 1 - used;

	strncat(server->response, bytes, size * count < room ? size * count : room);
	return size * count;
}

static int check_files(const struct server_options *options, struct error *err)
{
	const char *const paths[] = { options->ca_file, options->certificate_file,
				      options->key_file };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		if (paths[i] && access(paths[i], R_OK) != 0)
			return error_from_errno(err, "cannot read '%s'", paths[i]);
	return 0;
}

int server_init(struct server *server, const struct server_options *options, struct error *err)
{
	*server = (struct server){ .options = options, .curl = curl_easy_init() };

	CURL *curl = server->curl;
	if (!curl || !add_header(server, "Content-Type", "application/octet-stream") ||
	    (options->tenant && !add_header(server, "X-Scope-OrgID", options->tenant)))
		return error_no_memory(err);

	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, server->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "cairn/" CAIRN_VERSION);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_response);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, server);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, server->curl_error);
	curl_easy_setopt(curl, CURLOPT_PROXY, options->proxy);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, options->certificate_file);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, options->key_file);
	if (options->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}

	int rc = make_endpoint(server, err);
	if (rc == 0)
		rc = check_files(options, err);
	return rc < 0 ? rc : load_credentials(server, err);
}

void server_deinit(struct server *server)
{
	curl_easy_cleanup(server->curl);
	curl_slist_free_all(server->headers);
	free(server->endpoint);
}

static bool echoes(const char *response, const char *secret)
{
	const char *colon = strchr(secret, ':');
	const char *password = colon ? colon + 1 : secret;
	size_t length = strlen(password), piece = length < ECHO_LENGTH ? length : ECHO_LENGTH;

	for (size_t i = 0; length && i + piece <= length; i++)
		if (memmem(response, strlen(response), password + i, piece))
			return true;
	/* Basic credentials travel in base 64, after this word. */
	return colon && strcasestr(response, "Basic ");
}

static const char *response_to_show(struct server *server)
{
	server->response[strcspn(server->response, "\r\n")] = '\0';
	if (echoes(server->response, server->secret) ||
	    echoes(server->response, server->proxy_secret))
		return "(not shown, as it repeats the credentials)";

	size_t length = strlen(server->response);
	if (length > SHOWN_HEAD + SHOWN_TAIL + strlen("...")) {
		char *tail = server->response + length - SHOWN_TAIL;

		memmove(mempcpy(server->response + SHOWN_HEAD, "...", strlen("...")), tail,
			SHOWN_TAIL + 1);
	}
	return server->response[0] ? server->response : "(no text)";
}

/* Pyroscope answers 422 to nearly every failure, so only the text tells them apart. */
static enum reply judge_text(const char *response)
{
	static const struct {
		const char *phrase;
		enum reply reply;
	} causes[] = {
		{ "push rate limit", REPLY_RATE_LIMITED },
		{ "exceeds the samples count limit", REPLY_TOO_LARGE },
		{ "exceeds the size limit", REPLY_TOO_LARGE },
		{ "exceeds maximum allowed size", REPLY_TOO_LARGE },
		{ "invalid_argument: ", REPLY_INVALID },
	};

	for (size_t i = 0; i < ARRAY_LEN(causes); i++)
		if (strstr(response, causes[i].phrase))
			return causes[i].reply;
	return REPLY_LATER;
}

static enum reply judge_status(struct server *server, long status, struct error *err)
{
	const char *advice = "check --url";

	if (status / 100 == 2)
		return REPLY_ACCEPTED;
	if (status == 408 || status == 413 || status == 422 || status == 429 || status >= 500) {
		enum reply reply = status == 413 ? REPLY_TOO_LARGE : REPLY_LATER;

		if (status == 422 || status == 429)
			reply = judge_text(server->response);
		error_set(err, 0, "the server answered %ld: %s", status, response_to_show(server));
		return reply;
	}

	if (status == 400)
		advice = "check --url, --service and --label";
	else if (status == 401 || status == 403)
		advice = "check the credentials and --tenant";
	else if (status == 407)
		advice = "check --proxy-auth-file";
	else if (status / 100 == 3)
		advice = "redirects are not followed, so give --url the final address";
	error_set(err, 0, "the server answered %ld: %s; %s", status, response_to_show(server),
		  advice);
	return REPLY_MISCONFIGURED;
}

static enum reply judge_failure(const struct server *server, CURLcode code, struct error *err)
{
	/* libcurl may quote a proxy's address from the environment, with the password in it. */
	const char *cause = server->curl_error[0] && !strchr(server->curl_error, '@') ?
				    server->curl_error :
				    curl_easy_strerror(code);
	long proxy_status = 0;
	const char *advice = NULL;

	curl_easy_getinfo(server->curl, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
	if (proxy_status == 407)
		advice = "check --proxy-auth-file";
	else if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		advice = "check --url, and name the server's authority with --ca-file";
	else if (code == CURLE_SSL_CERTPROBLEM)
		advice = "check --cert-file and --key-file";
	error_set(err, 0, "cannot reach the server: %s%s%s", cause, advice ? "; " : "",
		  advice ? advice : "");
	return advice ? REPLY_MISCONFIGURED : REPLY_LATER;
}

enum reply server_upload(struct server *server, const struct byte_buffer *body,
			 struct profile_span time, struct error *err)
{
	char *url;
	long status = 0;

	if (load_credentials(server, err) < 0)
		return REPLY_LATER;
	if (asprintf(&url, "%s&from=%" PRId64 "&until=%" PRId64, server->endpoint,
		     time.start_ms / MS_PER_SECOND,
		     (time.end_ms + MS_PER_SECOND - 1) / MS_PER_SECOND) < 0) {
		error_no_memory(err);
		return REPLY_LATER;
	}
	curl_easy_setopt(server->curl, CURLOPT_URL, url);
	free(url);
	curl_easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE, (long)body->bytes.count);
	curl_easy_setopt(server->curl, CURLOPT_POSTFIELDS, body->bytes.items);
	server->response[0] = '\0';

	CURLcode code = curl_easy_perform(server->curl);
	curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &status);
	/* Once the server has said yes, sending again would count the samples twice. */
	return code == CURLE_OK || status / 100 == 2 ? judge_status(server, status, err) :
						       judge_failure(server, code, err);
}
