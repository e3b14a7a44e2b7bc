#include "commands/push/options.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/values.h"
#include "commands/shared/options.h"

#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum {
	/*
	 * The server accepts profiles up to an hour old. The spare minute allows for the upload
	 * itself, and for clocks that differ.
	 */
	DEFAULT_MAX_AGE_MS = 59 * 60 * MS_PER_SECOND,
	/* A series may have 30, of which cairn and the server add about ten. */
	MAX_LABELS = 15,
	MAX_WORD_LENGTH = 200,
};

static const char help[] =
	"Usage: cairn push --url URL [OPTION]...\n"
	"\n"
	"Follow the daemon's history, and send it to Grafana Pyroscope.\n"
	"\n"
	"Server:\n"
	"      --url URL                 such as https://pyroscope.example.org\n"
	"      --tenant ID               for a server with several tenants\n"
	"      --basic-auth-file FILE    holds USER:PASSWORD\n"
	"      --bearer-file FILE        holds a token\n"
	"      --ca-file FILE            trust these authorities in place of the system's\n"
	"      --cert-file FILE          a client certificate\n"
	"      --key-file FILE           its key, if that is in a file of its own\n"
	"      --proxy URL               (default: from https_proxy or http_proxy)\n"
	"      --proxy-auth-file FILE    holds USER:PASSWORD\n"
	"\n"
	"Labels, besides unit and container:\n"
	"      --service NAME            service_name (default: cairn)\n"
	"      --host NAME               host (default: this host's name)\n"
	"      --label KEY=VALUE         may be repeated\n"
	"\n"
	"History:\n"
	"      --store DIR               where it is (default: " DEFAULT_STORE ")\n"
	"      --state FILE              remembers what has been sent\n"
	"                                (default: a file in ~/.local/state/cairn)\n"
	"      --max-age TIME            send nothing older (default: 59m)\n"
	"      --once                    send what there is, and exit\n"
	"\n"
	"Examples:\n"
	"  cairn push --url http://localhost:4040 --once\n"
	"  cairn push --url https://pyroscope.example.org --bearer-file token --label env=prod\n"
	"\n"
	"The manual is cairn-push(1).\n";

enum {
	OPTION_URL = FIRST_OWN_OPTION,
	OPTION_TENANT,
	OPTION_BASIC_FILE,
	OPTION_BEARER_FILE,
	OPTION_CA_FILE,
	OPTION_CERT_FILE,
	OPTION_KEY_FILE,
	OPTION_PROXY,
	OPTION_PROXY_AUTH_FILE,
	OPTION_SERVICE,
	OPTION_HOST,
	OPTION_STATE,
	OPTION_LABEL,
	OPTION_MAX_AGE,
	OPTION_ONCE,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "url", required_argument, NULL, OPTION_URL },
	{ "tenant", required_argument, NULL, OPTION_TENANT },
	{ "basic-auth-file", required_argument, NULL, OPTION_BASIC_FILE },
	{ "bearer-file", required_argument, NULL, OPTION_BEARER_FILE },
	{ "ca-file", required_argument, NULL, OPTION_CA_FILE },
	{ "cert-file", required_argument, NULL, OPTION_CERT_FILE },
	{ "key-file", required_argument, NULL, OPTION_KEY_FILE },
	{ "proxy", required_argument, NULL, OPTION_PROXY },
	{ "proxy-auth-file", required_argument, NULL, OPTION_PROXY_AUTH_FILE },
	{ "service", required_argument, NULL, OPTION_SERVICE },
	{ "host", required_argument, NULL, OPTION_HOST },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ "store", required_argument, NULL, OPTION_STORE },
	{ "state", required_argument, NULL, OPTION_STATE },
	{ "max-age", required_argument, NULL, OPTION_MAX_AGE },
	{ "once", no_argument, NULL, OPTION_ONCE },
	{ 0 },
};

struct parser {
	struct push_options *options;
	const char *service;
	const char *host;
	const char *labels[MAX_LABELS];
	size_t label_count;
};

static bool is_made_of(const char *text, const char *characters)
{
	return text[0] && !text[strspn(text, characters)] && strlen(text) <= MAX_WORD_LENGTH;
}

/* A series' name has no quoting. */
static bool is_label_value(const char *text)
{
	char inert[MAX_WORD_LENGTH + 1];

	text_copy_inert(inert, sizeof(inert), text);
	return text[0] && strcmp(inert, text) == 0 && !strpbrk(text, ",{}");
}

static bool is_taken(const struct parser *parser, const char *label, size_t key_length)
{
	static const char *const own[] = { "host=", "unit=", "container=", "service_name=" };

	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		if (strncmp(label, own[i], key_length + 1) == 0)
			return true;
	for (size_t i = 0; i < parser->label_count; i++)
		if (strncmp(label, parser->labels[i], key_length + 1) == 0)
			return true;
	return strncmp(label, "__", 2) == 0;
}

static int add_label(struct parser *parser, const char *label, struct error *err)
{
	size_t key_length = strspn(label, WORD_CHARACTERS);

	if (!key_length || isdigit((unsigned char)label[0]) || label[key_length] != '=' ||
	    !is_label_value(label + key_length + 1) || strlen(label) > MAX_WORD_LENGTH)
		return error_set(
			err, -EINVAL,
			"--label takes KEY=VALUE of up to %d bytes, with letters, digits and '_' in the key, and no comma or brace in the value, not '%s'",
			MAX_WORD_LENGTH, label);
	if (is_taken(parser, label, key_length))
		return error_set(err, -EINVAL,
				 "the label '%.*s' is set already, or reserved; choose another key",
				 (int)key_length, label);
	if (parser->label_count == MAX_LABELS)
		return error_set(err, -EINVAL, "--label can be given %d times at most", MAX_LABELS);
	parser->labels[parser->label_count++] = label;
	return 0;
}

static int set_max_age(struct push_options *options, const char *text, struct error *err)
{
	uint64_t age_ns;

	if (!parse_duration(text, &age_ns) || age_ns < 60 * NS_PER_SECOND)
		return error_set(err, -EINVAL,
				 "--max-age takes a minute or more, such as 59m or 6h, not '%s'",
				 text);
	options->max_age_ms = (int64_t)(age_ns / NS_PER_MS);
	return 0;
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct parser *parser = context;
	struct push_options *options = parser->options;
	const struct {
		int option;
		const char **text;
	} texts[] = {
		{ OPTION_URL, &options->server.url },
		{ OPTION_TENANT, &options->server.tenant },
		{ OPTION_BASIC_FILE, &options->server.basic_file },
		{ OPTION_BEARER_FILE, &options->server.bearer_file },
		{ OPTION_CA_FILE, &options->server.ca_file },
		{ OPTION_CERT_FILE, &options->server.certificate_file },
		{ OPTION_KEY_FILE, &options->server.key_file },
		{ OPTION_PROXY, &options->server.proxy },
		{ OPTION_PROXY_AUTH_FILE, &options->server.proxy_auth_file },
		{ OPTION_SERVICE, &parser->service },
		{ OPTION_HOST, &parser->host },
		{ OPTION_STORE, &options->store_path },
		{ OPTION_STATE, &options->state_path },
	};

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		if (option == texts[i].option)
			*texts[i].text = value;
	options->once |= option == OPTION_ONCE;
	if (option == OPTION_MAX_AGE)
		return set_max_age(options, value, err);
	return option == OPTION_LABEL ? add_label(parser, value, err) : 0;
}

/* No message repeats a URL, which may hold the password that it is refused for. */
static int check_server(const struct server_options *server, struct error *err)
{
	if (!server->url)
		return error_set(err, -EINVAL,
				 "name the server with --url; see 'cairn push --help'");
	if (strpbrk(server->url, "@?#"))
		return error_set(
			err, -EINVAL,
			"--url takes no credentials and no query; use --basic-auth-file or --bearer-file");
	if (server->proxy && strchr(server->proxy, '@'))
		return error_set(err, -EINVAL,
				 "--proxy takes no credentials; use --proxy-auth-file");
	if (server->basic_file && server->bearer_file)
		return error_set(err, -EINVAL, "give --basic-auth-file or --bearer-file, not both");
	if (server->key_file && !server->certificate_file)
		return error_set(err, -EINVAL, "--key-file needs --cert-file");
	if (server->tenant && !is_made_of(server->tenant, WORD_CHARACTERS "!-.*'()"))
		return error_set(err, -EINVAL,
				 "--tenant takes letters, digits and any of _!-.*'(), not '%s'",
				 server->tenant);
	return 0;
}

static int name_series(const struct parser *parser, char name[SERIES_NAME_SIZE], struct error *err)
{
	_Static_assert((MAX_LABELS + 3) * (MAX_WORD_LENGTH + 1) < SERIES_NAME_SIZE, "it fits");

	if (!is_made_of(parser->service, WORD_CHARACTERS ".-/"))
		return error_set(err, -EINVAL,
				 "--service takes letters, digits and any of _.-/, not '%s'",
				 parser->service);
	if (!is_label_value(parser->host))
		return error_set(
			err, -EINVAL,
			"'%s' cannot be a host's label; give --host a name without commas or braces",
			parser->host);

	int length = snprintf(name, SERIES_NAME_SIZE, "%s{host=%s", parser->service, parser->host);
	for (size_t i = 0; i < parser->label_count; i++)
		length += snprintf(name + length, SERIES_NAME_SIZE - length, ",%s",
				   parser->labels[i]);
	snprintf(name + length, SERIES_NAME_SIZE - length, "}");
	return 0;
}

int push_options_read(int argc, char **argv, struct push_options *out)
{
	static const struct command_syntax syntax = { "push",	    help,	   "",
						      long_options, OPERANDS_NONE, set_option };
	struct utsname system;
	struct parser parser = { .options = out, .service = "cairn", .host = system.nodename };
	struct error err;

	uname(&system);
	*out = (struct push_options){ .store_path = DEFAULT_STORE,
				      .max_age_ms = DEFAULT_MAX_AGE_MS };
	int status = options_read(&syntax, argc, argv, &parser);
	if (status != OPTIONS_READ)
		return status;
	if (check_server(&out->server, &err) < 0 ||
	    name_series(&parser, out->server.series_name, &err) < 0)
		return usage_error(&err);
	return OPTIONS_READ;
}
