cairn-push(1)

# NAME

cairn-push - send cairn's history to Grafana Pyroscope

# SYNOPSIS

*cairn push* *--url* _URL_ [_OPTION_]...

# DESCRIPTION

*cairn push* follows the history that the daemon keeps, and posts each 15
seconds of it to Pyroscope's _/ingest_ as pprof. It needs no privilege but to
read the store, which the group *cairn* may. It runs *cairn-push*, which is
installed beside *cairn* and is the only part that can use the network.

The profile type is *process_cpu:cpu:nanoseconds:cpu:nanoseconds*. The labels
are *service_name*, *host*, and, where a process has them, *unit* and
*container*. The process's name is the root frame. PIDs, threads and cgroups
are not sent.

Totals have been read back whole from Pyroscope 2.0.6, with its v1 storage and
with its v2 storage. In its default mode, which has both, a new tenant's queries
came back empty for the first minute of uploads.

# OPTIONS

*--url* _URL_
	The server, such as _https://pyroscope.example.org_. _/ingest_ is added
	if it is not there. A URL with credentials or a query is refused.

*--tenant* _ID_
	Sent as *X-Scope-OrgID*.

*--basic-auth-file* _FILE_, *--bearer-file* _FILE_
	One line: _USER_:_PASSWORD_, or a token. The file is read for each
	request, so it can be replaced while this runs. Credentials are never
	logged.

*--ca-file* _FILE_
	Trust the authorities in this PEM file, in place of the system's. The
	server's certificate is always checked.

*--cert-file* _FILE_, *--key-file* _FILE_
	A client certificate and its key, in PEM.

*--proxy* _URL_, *--proxy-auth-file* _FILE_
	A proxy, and a file with _USER_:_PASSWORD_ for it. The default comes from
	*https_proxy* or *http_proxy*, and *no_proxy* applies either way.

*--service* _NAME_
	The label *service_name*. The default is *cairn*.

*--host* _NAME_
	The label *host*. The default is this host's name.

*--label* _KEY_=_VALUE_
	One more label, up to 15 times. A value holds no comma or brace.

*--store* _DIR_
	The history. The default is _/var/lib/cairn_.

*--state* _FILE_
	Remembers what has been sent. The default is a file in
	_~/.local/state/cairn_ (or under *XDG_STATE_HOME*) for each store, URL and
	tenant.

*--max-age* _TIME_
	Send nothing older. The default, *59m*, suits a server that takes an hour.

*--once*
	Send what there is, and exit. Up to the last 18 seconds of a segment that
	is still open wait for the next run.

# THE SERVICE

*cairn-push.service* is installed, and not enabled. It runs as a user of its
own with no capabilities. Put its options in _/etc/cairn/push.env_:

```
PUSH_OPTIONS=--url https://pyroscope.example.org --label env=prod
```

Then run *systemctl enable --now cairn-push*.

For credentials in a file that only root can read, run *systemctl edit
cairn-push*, and add:

```
[Service]
LoadCredential=token:/etc/cairn/token
```

Then add *--bearer-file /run/credentials/cairn-push.service/token* to the
options. systemd copies the file at the start, so restart after changing it.

# OUTAGES

The position is saved after each upload. After an outage or a restart, all
that is younger than *--max-age* is sent, oldest first. The log names each time
that is not sent: too old, removed from the store, or more than 9 minutes ahead
of the clock. *cairn query* still has what was too old.

Pyroscope answers 422 to nearly every failure, so its text decides what follows.

[[ *Answer*
:[ *What follows*
|  408, 429, 5xx, none, or a 422 that is not listed below
:  Tries again, at growing intervals of up to a minute. *--once* gives up after 5 tries.
|  413, or a 422 for the profile's size or number of stacks
:  Splits the profile.
|  The rate limit, 3 times for a profile over 128 KiB
:  Splits it, as it may exceed the server's burst size.
|  422 with invalid_argument
:  Drops that profile, and logs the server's text.
|  Any other, or a bad certificate
:  Exits, and keeps its position. The service starts again 5 minutes later.

A profile is sent again if its answer is lost, or if *cairn-push* is killed
before it has saved the position. It then has the same time, and Pyroscope keeps
one profile of a series for each millisecond. With v1 storage the copy never
shows. With v2 storage it counts twice until the server has compacted both,
which took about a minute. For the same reason, two stores that go to one server
must differ in *--host* or in another label.

SIGTERM and SIGINT wait for the answer, 30 seconds at most.

# LIMITS

An upload holds at most 16,000 stacks and 1 MiB before compression; a larger
profile is split. It sends at most 2 MiB a second. A stack of more than 1,000
frames loses its middle, marked *[frames left out]*.

Each pair of unit and container on each host is a series, and Pyroscope allows
a tenant 5,000 active ones by default. Raise that for a large fleet.

# EXIT STATUS

0 when done or told to stop, 1 on failure, 2 for wrong usage. With *--once*, a
dropped profile or an interruption is a failure, and history that was too old
is not.

# SEE ALSO

*cairn*(1), *cairn.conf*(5)
