cairn(1)

# NAME

cairn - profile unmodified programs, with whole stacks

# SYNOPSIS

*cairn record* [_OPTION_]... (_TARGET_ | *-a* | *--* _COMMAND_...)

*cairn top* [_OPTION_]... (_TARGET_ | *-a* | *--* _COMMAND_...)

*cairn daemon* [*--config* _FILE_] [*--check-config*] [*--store* _DIR_] [*--cgroup* _PATH_] [*-F* _HZ_] [*--capture* _HOW_]

*cairn query* [*--since* _WHEN_] [*--until* _WHEN_] [_TARGET_]... [_OPTION_]...

*cairn report* _FILE_... [*--baseline* _FILE_...] [_OPTION_]...

*cairn status* [*--check*] [*--store* _DIR_] [*--format* *text*|*json*|*prometheus*]

*cairn push* *--url* _URL_ [_OPTION_]...

*cairn check* [_OPTION_]... [_FILE_... | *-p* _PID_]

*cairn stack* (*-p* _PID_ | *--core* _FILE_) [_OPTION_]...

*cairn symbolize* [_OPTION_]... (*-e* _FILE_ [_ADDRESS_]... | [_LOG_]...)

*cairn* *--help* | *--version*

# DESCRIPTION

cairn samples where CPU time, waiting time or memory goes, and writes a flame graph, pprof or folded stacks.
Programs need no frame pointers, no rebuild and no restart. A stack that cairn
cannot complete says so, and holds no invented frame. *check*, *stack* and
*symbolize* use the same unwinders and names on binaries, cores and logs.

Data goes to standard output, and everything else to standard error. Sampling
needs Linux 4.18 or later. It is best with root and BPF; see *WITHOUT ROOT OR BPF*.

# TARGETS

*-p*, *--pid* _PID_[,_PID_]
	Processes. Spaces and line breaks also separate, so the output of
	*pidof*(1) or *pgrep*(1) can be given in quotes.

*--cgroup* _PATH_
	A cgroup and those below it: a directory, or a path as in /proc/_PID_/cgroup.

*--unit* [_CONTAINER_/]_NAME_
	A systemd unit or slice. A name with no suffix stands for the service or scope
	and for each instance of a template: postgresql takes postgresql@15-main.service.
	The unit is the host's, unless a container is named: 100/nginx is nginx in the
	LXC container 100. For Docker and its like, _CONTAINER_ is the first 12 digits
	of the ID.

*--container* _NAME_
	The containers of this name, or the one whose ID begins so. In Kubernetes a name
	takes that container in every pod, and _NAMESPACE_/_POD_/_NAME_ takes one. If the
	text is both a name and the start of an ID, *record* takes the name and *query*
	asks which is meant. container:_NAME_, as *--group-by* shows it, is always the name.
	The start of an LXC or nspawn container's name also selects it, unless that splits a
	number: 100 does not select 1000.

*--pod* [_NAMESPACE_/]_NAME_
	A Kubernetes pod, by its name or its UID. If pods of two namespaces have the
	name, the namespace must be given. The form that *--group-by* shows,
	pod:_NAMESPACE_/_NAME_, works too.

## Containers and pods

A task's unit, container and pod are known from the path of its cgroup, as Docker,
Podman, CRI-O, containerd, the kubelet, LXC and *systemd-nspawn*(1) make it. A
container of plain containerd must have a 64-digit ID, or be in the namespace
default, k8s.io or moby.

LXC, nspawn and *ctr* put the container's name in the path. For the others, cairn
reads these files, under its own root and then under that of PID 1. It calls no API.
A container or pod that is in none of them goes by its ID.

[[ *Name of*
:[ *From*
|  A pod
:  /var/log/pods
|  A container in a pod
:  /var/log/containers, or /run/containerd
|  Docker's container
:  /var/lib/docker/containers
|  Podman's, if root runs it
:  /var/lib/containers/storage, or /run/containers/storage
|  nerdctl's
:  /run/containerd

Under a runtime other than containerd, the kubelet names a container a moment after
its start, so its first samples may go by its ID.

cairn goes by the cgroups of version 2 if those are mounted. Otherwise it takes the
first hierarchy of version 1 that is: systemd's, perf_event, pids or cpu.

Where both versions are mounted, older runtimes may put a container only in version 1.
Its processes then count as the host's. cairn warns if it finds such a container when it
starts. To use version 1 for one command, hide version 2 from it:

	unshare --mount sh -c 'umount /sys/fs/cgroup/unified && cairn record --pod web'

# RECORD

Samples a target with all its threads and descendants. The run ends at *-d*, at
SIGINT, SIGTERM or SIGHUP, or when the target exits, and the profile is then
written. With *-d*, descendants that outlive the target keep the run going.

At a terminal it ends with the five functions that took the most time, and the commands
that look further.

After SIGTERM or SIGHUP, or a SIGINT other than the one that ended the run, a pipe that
takes nothing for 3 seconds is given up. Files are still written, and the exit status is 1.

So that it keeps up on a busy host, cairn raises its own scheduling priority,
unless it was started with *nice*(1).

*-a*, *--all*
	All processes in cairn's PID namespace.

*--* _COMMAND_...
	Runs a command. *-d* ends the sampling and not the command. A signal sent to
	cairn is passed on; after a second one, cairn stops waiting for the command.

*--keep-root*
	Under sudo, the command runs as the user who called sudo, with the home and the
	groups that *getent*(1) and *id*(1) give. This keeps root.

## Sampling

*-d*, *--duration* _TIME_
	Such as 10, 1.5, 500ms or 2m. The default unit is seconds.

*-F*, *--freq* _HZ_
	Samples a second on each CPU. The default is 99.

*--mode* *cpu*|*off-cpu*|*wall*|*heap*
	What to measure; see *WAITS* and *HEAP*. The default is *cpu*.

*--min-wait* _TIME_
	Leaves out shorter waits.

*--wakers*
	Adds the thread and stack that ended each wait; see *WAKERS*.

*-e*, *--event* _NAME_, *--period* _COUNT_
	Samples an event in place of CPU time; see *EVENTS*.

*--capture* *auto*|*bpf*|*perf*
	How samples leave the kernel. The default, *auto*, takes *perf* where BPF is
	denied, absent or unsafe, and says so; see *WITHOUT ROOT OR BPF*.

*--unwind* *auto*|*fp*|*dwarf*|*sframe*
	The first choice of method for each frame. *fp* copies no stack bytes, so its
	stacks end at the first function that keeps no frame pointer, as in Debian
	12's libc for x86-64.

## Names

*--lines*
	Adds the source position to each frame that has one: _name (file.c:12)_.

*--no-inline*
	Leaves out inlined calls, and so reads no DWARF for them.

*--no-runtimes*
	Reads nothing from the targets' heaps, so Python shows its interpreter's C frames,
	and Java and JavaScript show [jit] frames. See *PYTHON*, *JAVA* and *JAVASCRIPT*.

*--debug-dir* _DIR_
	Looks for debug files here too, by build ID and by name. _DIR_ may hold a debug
	package that was unpacked there, as by dpkg -x. May be repeated.
	Without it, cairn looks beside the binary and under /usr/lib/debug, in the
	target's file system and in its own. A file from another build is refused.
	Split DWARF is sought in _BINARY_.dwp, and then in .dwo files: where the
	compiler wrote them, here, and beside the binary.

*--debuginfod*
	After sampling, fetches missing debug files from the servers in
	*DEBUGINFOD_URLS*, through an unprivileged *debuginfod-find*(1). Without this
	option *record* makes no connection.

*--stats* _FILE_
	Writes the summary as JSON; see *STATISTICS*.

# TOP

*cairn top* shows what is hot now, and refreshes it each second:

```
$ sudo cairn top -p "$(pidof redis-server)"
cairn top: PID 963 (redis-server), CPU time, 5 s window
0.0% incomplete, 0.0% lost; 60 samples in 3.0 s
20.2% of one CPU
    CPU%  *Self  Total  Function
     1.3   6.7%   6.7% >_raw_spin_unlock_irqrestore_[k]
     1.0   5.0%  56.7%  do_syscall_64_[k]
```

It takes the targets of *record*, its options for sampling and names, its filters, and
the options in *TABLES*. It does not take *-o*, *--stats*, *--source*, *--debuginfod*,
*--wakers* or *--mode heap*.
With one PID or a command it starts at the functions, and otherwise at the processes.

*--window* _TIME_
	Adds up the last _TIME_, in whole seconds from 1 to 60. On the screen the default is 5 s.

*--group-by* _WHAT_
	Starts from units, containers, pods, cgroups or commands, in place of PIDs.

*--format* *text*|*json*
	Prints tables, even at a terminal.

The second line says how far to trust the rows. An incomplete stack lacks its outer callers,
so their Total is too low. Lost samples are in no row, and their share is of all processes.
The line begins with PAUSED, EXITED, or the age of the figures if the worker is 3 s late or more.
A line that begins "not counted" lists what the mode and the options leave out.

Self and Total are shares of what is shown: of one process, once it is opened. The first column
gives the sorted share as a percentage of one CPU, an average number of threads, or events a second.

## Keys

*Up*, *Down*, *j*, *k*, *PgUp*, *PgDn*, *Home*, *End*
	Move. The cursor then follows its row as the order changes.

*Enter*, *Right*; *Left*, *Esc*
	Open a process's functions, or a function's merged callers; go back.

*t*
	Show the calls as a tree, from the roots down.

*/*
	Keep the rows that hold some text, in any letter case. In a tree, keep the paths that do.
	A list shows at most 1,000 rows, and a search goes through all.

*s*; *b*
	Sort by self or by total; show a row for each function, binary, file or line.

*K*; *L*; *i*
	Hide kernel frames; show only a language's own; hide threads that never woke.

*+*, *-*
	Lengthen or shorten the window. The last 60 s are kept, within 32 MiB.

*p*, *Space*
	Pause. Sampling goes on, and all other keys work on the paused samples.

*w*
	Write the window's samples of the opened process, or of all, to a file. Its ending
	chooses the format, as in *OUTPUT*, and *Tab* offers each. Search and callers do not
	narrow it. cairn asks before it replaces a file, and under sudo the file is yours.

*m*; *o*
	Show cairn's messages and its advice on missing names and frames; show the command's output.

*h*, *?*; *Ctrl-L*; *q*, *Ctrl-C*
	Help; draw again; quit.

When the target exits, its last samples stay on the screen until you quit. With *-d*, top ends by
itself, and prints the last window's tables. Messages are printed again when the screen closes.

## A command

On the screen, the command runs in a session of its own and has no terminal. It reads /dev/null,
and *o* shows what it prints. cairn holds the last 256 KiB or more, and prints that when the screen
closes. A stream that you redirected is left as it is. A descendant that writes after cairn has
exited gets SIGPIPE.

*Ctrl-C* and *Ctrl-Z* reach the command's process group. *q* ends it with SIGTERM, and cairn
then exits with 0. Otherwise cairn waits for the command, and passes on its status.

## Without a screen

top prints tables each second if standard output is not a terminal, if it starts in the background,
or if TERM is dumb or not in the host's terminfo. Each set has the samples since the last, so the
sets add up, unless *--window* is given or the reader stalls for a minute. With *--format json* each
set is one object, as in *TABLES*, with the time in its title. A command's standard output goes to
standard error.

```
sudo cairn top --unit nginx -d 1m --format json | jq -r '.rows[0].name'
```

## Waits in top

With *--mode off-cpu* or *wall*, top reads the stacks of the sleeping threads each second. A thread
that hangs is therefore shown while it hangs, and each second has only its own part of a wait. The
longest wait is its whole length so far. A long wait may be counted again in each second.
"Never woke" means since top began. cairn warns if this reading takes 200 ms or more each time.
A page that is saved in these modes has no timeline.

# WAITS

*--mode off-cpu* charges the time that a thread spends off the CPU to the stack that
it left with. Such a stack ends in [blocked] or [waiting for cpu]. *--mode wall* adds
the time on the CPU, so that each thread's stacks add up to its life within the run;
what it ran after its last sample is under [between samples]. Counts are microseconds, and
the summary's shares are of time.

A thread that is asleep when the run begins or ends is counted too, so a deadlock
shows. The table (.txt) gives each stack's total, its number of waits and the longest,
and lists apart the threads that never woke: those that stay in one sleep, or in their
first if they start within the run, until the run or their process ends. A pprof file
keeps all that for *report*; folded text has only the totals. A thread that a
cgroup's CPU quota holds back is waiting for a CPU, and the summary tells how long
that was.

In the list of functions, a wait is the self time of the last frame of your own code.
That is a language's function outside its standard library, if the stack has one.
Otherwise it is the innermost frame that is not in the kernel, a standard library, or a
shared library or header under /usr or /lib; failing that, the nearest to one. Folded text
has no paths, so there only well-known names count as a library's. In the list of
waits, a stack leaves out the libraries' inlined calls, and *...* stands for a long run of
their other frames.

A wait lies on the times that it covers, in a timeline and in a range of *query*. The history
stores only the second in which a wait ended, so there it is placed to within half a
second. Of several that ended in one second with one stack, all but the longest are taken
to be equally long. *query* misses a wait that has not ended yet, or that ended more than
an hour after the range.

Every wait of 1 ms or more is recorded (of 1/_HZ_, above 1000 Hz). Shorter ones are
sampled and weighted, which leaves the totals unbiased and makes their number an
estimate. If a CPU ends more than 2000 such waits a second, the threshold rises, up to
1 s. The limit is 65,536 threads.

Waits need the tracepoint sched_exit_tp, or else kprobes. The kernel leaves the
scheduler's own functions out of the stack of a thread that is still asleep.

# WAKERS

With *--mode off-cpu* or *wall*, *record --wakers* adds to each recorded wait who ended it. A lock
is handed over when its holder releases it, so a convoy names the function that held the lock:

```
sudo cairn record -p "$(pidof shop)" -d 10 --mode off-cpu --wakers -o locks.txt -o locks.html
shop;...;checkout;pthread_mutex_lock;...;[blocked];[woken by billing];...;send_invoice;pthread_mutex_unlock;... 30512
```

[[ *After [blocked]*
:[ *The wait was ended by*
|  [woken by THREAD], and a stack
:  A thread of the target
|  [woken by THREAD] alone
:  A thread outside the target, or of the kernel. Its memory is never read. To get its stack, make it a target too
|  [woken by a timer]
:  A timeout, or the end of a sleep
|  [woken by a device]
:  A disk or another device
|  [woken by the network]
:  A packet. Over loopback, the sender is not named
|  [woken by an interrupt]
:  Any other interrupt
|  Nothing
:  Nobody so far, the end of the process, or a wake-up that came before the thread had left its CPU

The table gains the list *Woken by*, which ranks the wakers' stacks by the time that they kept
others waiting, and each wait names its main waker. On the page that list is the tab *Wakers*.
A waker's frames add nothing to the time of its functions. *--focus* and *--ignore* see both stacks.

The stack is the waker's at the moment of the release. If a lock passes through several holders during
one wait, the wait goes to the one that held it at a random moment. So each holder gets its share in sum,
and those who only pass the lock on get next to nothing. That works where all wait on one futex, as for
the mutexes of C, C++ and Rust, and for Python's locks and GIL.

In the JVM, Go and PostgreSQL, each waiter sleeps on something of its own. A wait then goes to the thread
that ended it. If that one had only just been woken itself, the summary says so; look at its own waker.
A waiter for a Java monitor also retries at intervals, and those waits go to the timer. PostgreSQL
releases row locks at the commit, so the stack shows the commit and not the statement.

Python waits for its GIL in steps of 5 ms, each ended by a timer. cairn joins those into one wait,
which goes to the function that gave the GIL up. With *--min-wait* it does not, and they go to the timer.

If the waker's stack is incomplete, the sample counts as incomplete. If cairn fell behind, that stack
is [incomplete: the waker's stack was lost].

# HEAP

*record --mode heap* shows which stacks allocated the bytes that are still live when the run ends. The
target needs no preload and no restart. It takes root and BPF, and any target but *-a*.

```
sudo cairn record -p "$(pidof memcached)" -d 1m --mode heap -o leaks.html -o leaks.pb.gz
memcached;...;conn_new;calloc;[allocated] 1835008
```

Counts are bytes, as the program asked for them. A function's self bytes are those of the last frame of
your own code, chosen as in *WAITS*. The page's timeline shows the live bytes over time, so a leak climbs
where a cache levels off. Drag across it to see what was allocated then and never freed. The table also
ranks by all bytes allocated, and a pprof file keeps both values. If a program wraps malloc in a function of
its own, use *--callers* on that one.

*--allocated*
	Counts all bytes allocated, whether freed or not. *report* takes it too, for a .pb.gz.

*--period* _BYTES_
	Records one stack for each _BYTES_ allocated, at a random byte, and weights it so that totals
	have no bias. A block of that size or more is always recorded. The default is 16384. For each
	power of two in size, it doubles while a CPU makes more than 1000 records a second. The
	summary gives the error.

*--max-slowdown* _PERCENT_|*none*
	If for two seconds the target needs this much more CPU time, cairn detaches and writes what
	it has. The default is 100%. It does not apply while the probes take under a tenth of one CPU.

## What is seen

- malloc and its kin in glibc, musl, jemalloc, tcmalloc and mimalloc, and so C++'s new and Rust's
  default allocator. They are found by their symbols, so a static program must not be stripped.
  Functions that take a heap, such as mi\_heap\_malloc, and xallocx are not followed.
- Anonymous *mmap*(2) and *mremap*(2) through the C library, each at its exact size. Mappings that an
  allocator makes for itself, and those that begin as PROT\_NONE, are left out. The stacks of threads
  are of that kind.
- Python's, Java's and JavaScript's frames, as usual. Python keeps objects of up to 512 bytes in arenas,
  each of which counts for the stack that first needed it; PYTHONMALLOC=malloc counts each object.

The objects of Go, the JVM and V8 are not seen, though the JVM's heap counts as a whole. Nor are 32-bit
processes, a process whose first thread has exited, or all that a sanitizer allocates. The summary then names the tool to use.

Memory that was allocated before cairn attached is unknown. A block that *realloc*(3) resizes belongs to that
call from then on. A child starts with nothing, and exec frees everything. So does an exit, except for
a command that runs to its end, or a target that ends the run: what their processes had not freed counts as live.

A command's new processes wait until they have their probes. For that cairn traces the command with
*ptrace*(2), so no debugger or *strace*(1) can; attach with *-p* instead. A program with LeakSanitizer, which needs
ptrace too, is let go. A new child of a running target, or an allocator that *dlopen*(3) loads, runs for
a millisecond or more without probes, and the summary says so.

A loss is never shown as a leak. If the news of a release is lost, or 262,144 sampled blocks are live
already, the bytes count only as allocated, and the summary gives their sum. The limit on processes is 2,048.

## Cost

Each call of the allocator traps into the kernel once or twice, whatever the period. That is 2 to 4 µs for
a malloc and its free, in a virtual machine. So a server that allocates 10,000 times a second hardly notices, and a program that
does little else runs many times slower. The progress line and the summary give an estimate, from the number
of traps and a trial of their cost on this host. The larger it is, the rougher, so a large one
reads "over 300%".

The probes are in the targets only. They go when cairn ends, even by SIGKILL. Before Linux 6.10, setting and
removing them is slower, as the kernel takes them one at a time: in an emulated guest, a second or more
for each process.

# EVENTS

With *-e*, each sample weighs its period, so the counts in every format are numbers of
events. Folded text cannot say so, and *report* calls its counts samples; pprof keeps
the unit. *--period* sets how many events make a sample. Hardware events otherwise
follow *-F*, and need a PMU, which most virtual machines lack.

[[ *Event*
:[ *Default period*
|  cpu-clock
:  The same as no *-e*
|  page-faults
:  101
|  major-faults
:  1
|  context-switches
:  11
|  cycles, instructions, cache-misses, branch-misses
:  Set by the kernel

With BPF each CPU has one count for all its tasks, so a target's total is an estimate
unless the period is 1.

# WITHOUT ROOT OR BPF

cairn tries BPF first. It needs root, BTF, and the BPF of Linux 5.15 or RHEL 9.1. cairn
does not use it on these kernels, because reading a stack from BPF can lock
up the host:

- Linux 5.19 to 6.3, except 6.1.36 and later, and 6.3.10 and later.
- RHEL 9.3 before 5.14.0-362.24.1, and CentOS Stream 9 from 5.14.0-293 to 398.
- Any other kernel before 5.15 that has the newer BPF, as SLES 15's may. Whether its
  backports include the fault is not known.

*--capture perf* takes samples from perf's own rings. What a user may sample depends on
the sysctl kernel.perf_event_paranoid:

[[ *Value*
:[ *Without root*
|  3 (Debian's default)
:  Nothing
|  2
:  Own commands and processes; no time in the kernel, and no context switches
|  1
:  Also the kernel's time and frames
|  0 or less
:  Also *-a* and cgroups, but only one's own processes can be unwound

This capture has limits, and a stack that meets one is marked as incomplete:

- perf copies at most 64 KiB, from the stack pointer up to the first page that is not
  in memory. On x86-64, frame pointers carry a stack on, up to
  kernel.perf_event_max_stack frames. The kernel's frames count towards that limit.
- It copies only the current stack. That leaves out the callers of a handler on
  *sigaltstack*(2), and of code on Go's system stack: cgo and much of the collector.
- It copies no red zone, where some assembly keeps its stack pointer, as OpenSSL's
  SHA-512 does.

Python's frames are not read, so its stacks stay native, and the summary says so. Java's are.
Waits and the heap cannot be recorded: *--mode off-cpu*, *wall* and *heap* fail, and the daemon stores only
CPU time. A process or command is timed thread by thread, so threads that run for less
than one period are missed, and before Linux 6.12 so is part of the time of a parent
that starts many of them. The summary says if a quarter or more of the target's time
or events went unsampled. Each thread of a running process takes two
descriptors for each CPU. A sample takes 64 KiB of a ring in locked memory, so a high
*-F* may need a higher *ulimit -l*. The daemon looks for new cgroups once a second.

perf's records tell a sample's cgroup only from Linux 5.7, and only if the controller
perf_event is in the hierarchy that cairn goes by. Otherwise cairn reads the cgroup from
/proc, at a process's first sample, after an exec, and every 10 seconds. A process that
is gone by then is taken to be in its parent's cgroup.

Where perf_event is in another hierarchy, as it is on most hosts with version 1
cgroups, perf cannot keep to a cgroup either. *record* then samples the processes that
are in the target at the start, and their children while those stay in it, and says
so. The daemon can sample the whole host there, but refuses to start if it is given
cgroups to include or exclude.

With *--unwind fp*, a kernel that has defer_callchain walks the frame pointers when
the thread returns to user mode, up to 510 frames. cairn finds that out by trying.
That walk stops where the frames go on in a stack at a lower address, as OCaml's do.

# DAEMON

Samples all processes in its PID namespace, and keeps the history for *query*. The
package runs it as cairn.service, and *record* can run beside it. Its settings are
in *cairn.conf*(5); *-F* and *--cgroup* take the place of *rate* and
*include_cgroups*. *--capture* is as for *record*. *--check-config* only reads the
settings, and exits with 1 if they are bad.

The history is in /var/lib/cairn, or *--store*, where root and the group cairn can
read it. A sample is stored within 10 s, and a crash or a power cut loses no more
than that. On a full disk, writing pauses until there is room. A store can be
copied to another machine and read there.

At *max_memory* the daemon leaves out detail, and its totals stay true; see
*cairn.conf*(5).

*SIGHUP*
	Reads the settings again. If they are bad, the old ones stay. With BPF, sampling
	goes on meanwhile, and the samples of those milliseconds have a mark in place of
	their user frames. With perf it pauses, and *query* tells for how long.
	After a change of the rate, a wait that had begun counts only from the reload.

*SIGUSR1*
	Raises the rate to 99 Hz for a minute: *systemctl kill -s USR1 cairn*.

*SIGTERM*, *SIGINT*
	Stores the last samples and exits.

# QUERY

Makes a profile from the history, whether or not the daemon is running. It prints
the range that it resolved, any gaps and losses in it, and *REMEDIES*. A sample must
match every target given; *-p* does not take in descendants, and beside
*--container*, *--pod* or *--cgroup*, a *--unit* may be a container's own. If the
rate changed within the range, counts are scaled to the highest. A target that matches
nothing gets a warning with the nearest name, and the exit status is still 0. The history is
decoded in a sandbox.

A gap is time for which nothing is stored, so what ran in it is unknown. Time that
was sampled and idle is no gap. A segment file that only repeats another, as a copy
does, counts once. Time that the clock went over twice counts twice. Both get a
warning, as does a file that has been emptied.

A range of days takes seconds, because the daemon adds up each past hour and day in files
called rollups. They never change an answer. After an upgrade it makes them for the history
that it finds, in about two minutes of CPU time for each gigabyte, and as far back as *max_size* has
room. It makes none that would leave less than 256 MiB free on the disk, and removes all if the
disk fills. Its log says when it lacks room. Where there are none, a long query is slow. So is
*--timeline* with *--focus* or *--ignore*, if the range is 30 hours or less or the time zone is not
whole hours from UTC.

*--since* _WHEN_, *--until* _WHEN_
	Such as 15m, "15 min ago", 14:05, "2026-12-25 14:05", "yesterday 23:50", RFC
	3339, @_SECONDS_ or now. A time with no date is local, and its latest past
	occurrence; for *--until*, the first after *--since*. The default is the last
	15 minutes.

	A time may end in a zone: UTC, an offset such as +02:00, or a name that the local
	zone has, such as CEST. When the clocks go back, an hour comes twice. A time in it
	with no zone is the later one for both options, and gets a warning. It is the
	earlier if the later is still to come, or if it ends a range that begins in the
	earlier hour.

*--mode* *cpu*|*off-cpu*|*wall*
	The last two need *waits* in *cairn.conf*(5).

*--comm* _NAME_
	Only processes of this name.

*--timeline*
	Shows the cores in use in each interval, and the top process or *--group-by*
	group, in place of a profile; as text or JSON. In the modes of waits, a thread that
	waits counts as a core.

*--baseline-since* _WHEN_, *--baseline-until* _WHEN_
	Compares with this range; see *COMPARING*. With only one of the two, it is as
	long as the other range.

*--debug-dir* _DIR_, *--debuginfod*
	Name frames that had no symbols when they were sampled; see *NAMES AFTERWARDS*.

*--store* _DIR_
	Where the history is.

# REPORT

Shows, converts or compares profiles that are in files: pprof or folded stacks from
any tool, or the text of *perf script*; plain, zstd or gzip. *-* is standard input. The limits are 1 GiB uncompressed, 100,000 frames in a stack, and a total
count of 2^53. The first 40 comments of a pprof file, where cairn keeps its summary,
are shown and carried into the output. pprof's legacy formats, as gperftools writes
them, are refused with the command that converts them.

Folded text is UTF-8, or UTF-16 with a BOM. CRLF, blank lines and lines that begin with
\# change nothing. A count may have an exponent, as in 1e+06, and a fraction is rounded.
A blank and a count, which py-spy writes when no Python code runs, is [no stack]. Two
or more lines that all have two counts, as from difffolded.pl, are shown as a comparison.

Several files are added up. They must measure the same thing, and be all folded text or
none. If their rates differ, counts are scaled to the highest.

*--baseline* _FILE_...
	Compares with this profile. Several files are one run each; see *COMPARING*. Give them
	after the new files, or repeat the option.

*--lines*
	Adds source positions, if the file has them.

*--allocated*
	Of cairn's profile of a heap, counts all bytes allocated; see *HEAP*.

*--debug-dir* _DIR_, *--debuginfod*
	Name frames that had no symbols when they were sampled; see *NAMES AFTERWARDS*.

## From perf

```
perf script -F +pid -i perf.data | cairn report - -o perf.html
```

cairn reads the default output, with or without call graphs, *--header*, and any *-F*
that has *ip* and *sym*. *-F +srcline* gives lines. Given perf.data itself, it names the
command above.

*Events*
	Different events are never added up. cairn shows cpu-clock, task-clock or cycles if
	there is one, and otherwise the event with most samples. It lists the rest;
	*perf script --per-event-dump* writes a file for each. Keep *event* among the fields:
	without it, only *--header* shows that there were several, and the text is then refused.

*Counts*
	A clock's counts are samples. Those of any other event are its periods, as in
	*perf report*, or its samples if the text has no periods.

*Tasks*
	By default perf prints only the thread's ID, so each thread counts as a process.
	*-F +pid* mends that.

*Times*
	perf's clock has no date, so times count from the first sample. A comparison takes
	each file for a whole run, and does not divide by its length.

*Frames*
	All unnamed code of a binary is one frame, such as [libz.so.1]. The stacks are as
	perf unwound them, and cairn cannot tell which are incomplete. Lines that belong to no
	sample are skipped, with a warning.

# NAMES AFTERWARDS

A frame such as [liblzma.so.5+0x168b0] is stored with its binary's build ID. *query* and
*report* can name it once the debug file is at hand, also in the history of any earlier release.

```
sudo apt install libc6-dbg
sudo cairn query --since 03:10 --until 03:15 --debug-dir /usr/lib/debug
DEBUGINFOD_URLS=https://debuginfod.debian.net cairn report night.pb.gz --debuginfod
```

*--debug-dir* _DIR_
	Looks for debug files here, by build ID and by name. May be repeated.

*--debuginfod*
	Fetches those that are still missing, as *record* does. The server learns only the
	build IDs of binaries that have unnamed frames.

With either option, cairn also looks in /usr/lib/debug and at the binary's own path. With
neither it names nothing, so that a profile reads the same on every host. Names are given before
the filters, and on both sides of a comparison. No input is changed. cairn says what it
named and which build IDs it did not find, and then advises on what is left.

[[ *Input*
:[ *What a frame gets*
|  pprof from *record*
:  Function, inlined calls and lines
|  The history, and pprof from *query* or from several files
:  The function. Only its start was stored
|  Unnamed pprof from another tool, with build IDs
:  Function, inlined calls and lines
|  Folded stacks, *perf script*
:  Nothing: they have no build IDs

A frame stays unnamed if the file is of another build, if no symbol covers the address, or if
the address can stand for several functions. That happens in assembly whose functions share one
unwind entry, and in the linker's stubs. A debug file alone cannot always rule that out; cairn
then asks for the binary too, in a *--debug-dir*. Code that a linker folded is
marked [shared], as in a recording. Frames that have a name are left as they are, and stacks are not
unwound again.

# COMPARING

A comparison is a differential flame graph (.html, .svg), a table of the largest
changes (.txt, .json), or folded text with two counts, the scaled baseline's first. Both
totals are always shown.

So that two builds line up, clone suffixes such as .isra.0, lines and marks of
inlining are ignored. A frame's file is kept where it tells two functions of one name
apart. If each side is one program under a name of its own, the two names are taken for
one. A call that only one build makes as a tail call does not line up in the graph; the
table's self counts are not affected.

A binary's unnamed functions are compared one by one if both sides have the same build
of it. Otherwise they become one, such as [libz.so], and the comparison says so. Folded
text has no build IDs. There a binary is taken for the same build, with a note, if more
than half of one side's addresses are in the other.

*--normalize* *time*|*share*|*none*
	*time* compares CPU time for each second recorded, whatever the rates; or for
	each run, if both sides are whole runs of a command. It is the default for
	pprof and the history, except for the live bytes of a running target. Folded text tells no time, and its default is *none*,
	which compares counts as they are. *share* makes the totals equal, and so hides
	a uniform slowdown. With several files on a side, *none* compares their means.

*--fail-above* _PERCENT_
	Exits with 3 if the total, or one function's self time, grew by more than this share
	of the baseline's total and by more than its noise. A language's function is also judged
	with its native callees. The last lines name what grew. They warn if the noise is so
	large that such a growth would pass.

	The exit status is 1 where that cannot be judged: a side has no samples, one run of the
	baseline has less than a third of another's total, or only some profiles are whole runs
	of a command, as when *-d* has cut one short.

```
for n in 1 2 3 4 5; do cairn record -F 999 -o old$n.pb.gz -- ./bench-old; done
cairn record -F 999 -o new.pb.gz -- ./bench-new
cairn report new.pb.gz --baseline old?.pb.gz --fail-above 10% -o changes.html
```

## Noise

A change is noise if it is within three standard deviations. With one baseline, those are
of sampling alone, and depend on what one sample stands for:

[[ *Counts*
:[ *One sample is*
|  Samples
:  One count
|  Waits
:  10 ms of waiting; with several runs, 1 ms
|  Other times, events or bytes in pprof
:  The file's period
|  Anything else
:  One count; or, with a note, a divisor of all counts that is too large for chance

Two runs of one program usually differ by more than that. So give several runs as the baseline:
the deviation of the total, and of each function, is then that from run to run, if it is
larger. Use five or more. With three, about one unchanged function in twenty grows
beyond its noise by chance.

# STATUS

Shows the daemon's health, what the history holds, and since the daemon started its
samples by verdict, its losses and its own CPU time and memory. The health is *ok*,
*paused* (it cannot write), *stalled* (nothing stored for 30 s) or *stopped*. Without
*--check*, the exit status is 0 for all four.

The line *Rollups* says how much of the history has rollups, which make long queries quick; see
*QUERY*. In JSON that is *rollup_share*, from 0 to 1, and their size is *rollup_bytes*. *status* does
not open them, so a damaged one counts until the daemon has replaced it.

*Room* says how many days *max_size* holds at the rate of the latest day, and if that is less
than *max_age*, which size would hold that. It is *capacity_days* in JSON, and 0 if it is not
known yet. In the first 10 minutes it is a lower bound. The rate counts only the rollups that
exist. So in the first hours, and for a day after a full store is upgraded, *Room* gives too
many days and advises too small a size.

Losses are listed by cause: a full ring, a worker that died or had no memory, a
store that could not be written, and ticks that the kernel skipped because they fell
in a BPF program. The line *Ceiling* tells what was left out to keep under
*max_memory*. In JSON those counts are *shed_caches*, *shed_inlined_calls*,
*shed_mappings*, *shed_jit_names*, *shed_stacks* and *shed_samples*.

*--check*
	Exits with 3 unless the daemon is healthy, and says why on standard error. The exit
	status is 1 if cairn cannot tell, as when it may not read the store.

[[ *Cause*
:[ *Meaning*
|  stopped
:  No daemon writes to the store, or there is no store
|  paused
:  The daemon cannot write, as on a full disk
|  stalled
:  It has stored nothing for 30 s
|  losing
:  In the last minute it lost more than 5% of the samples, and more than 20
|  unreadable
:  It writes, but nothing of the last minute can be read back

Earlier losses, those of an earlier daemon, an idle host and detail that was left out for
*max_memory* do not fail the check. The text gains the line *Check*, JSON the object *check*
with *passed*, *cause* and *reason*, and Prometheus the gauge *cairn_check_failed* for each
cause. A restart does not mend a full disk, so in Kubernetes prefer a readiness probe:

```
readinessProbe:
  exec:
    command: [cairn, status, --check]
  periodSeconds: 30
  timeoutSeconds: 10
```

# PUSH

Follows the history, and sends it to Grafana Pyroscope. *cairn-push*(1) describes
its service and these options:

Server
	*--url*, *--tenant*, *--basic-auth-file*, *--bearer-file*, *--ca-file*,
	*--cert-file*, *--key-file*, *--proxy*, *--proxy-auth-file*

Labels
	*--service*, *--host*, *--label*

History
	*--store*, *--state*, *--max-age*, *--once*

# CHECK

Tells whether binaries will give good stacks, without running them. For each file and
each library that it needs, it shows:

- the build ID;
- the share of code that has unwind data; and the share, version and size of each of
  .eh_frame, .debug_frame, SFrame and Go's table;
- whether it keeps frame pointers: yes, if 90% of the functions with a frame do;
- where names and lines would come from;
- whether it holds Python or the JVM, and whether cairn can read that one's frames;
- the five largest functions with no unwind data;
- the first five ranges in which SFrame and CFI disagree;
- what mends each gap; see *REMEDIES*.

The linker's stubs, the C runtime's start-up code and padding do not count as code.
Data in a code section does. On 32-bit Arm only .debug_frame counts, and only for
ARM-mode code.

Libraries are sought as *ld.so*(8) seeks them, but not by $PLATFORM or in
glibc-hwcaps. One that is not found gets a note, and does not fail the check.
Named files are parsed with your own rights, and a process's files in the sandbox
that *stack* uses.

*-p*, *--pid* _PID_[,_PID_]
	All that these processes have mapped, which includes what *dlopen*(3) loaded.

*--min-coverage* _PERCENT_
	Exit 1 if less of any file's code has unwind data. The default is 90. The vDSO
	is exempt. A file that cannot be read also gives 1.

*--no-libraries*
	Leave out the libraries that the named files need. It does not narrow *-p*.

*--rules* _FUNCTION_
	Prints the rules that the unwinder uses in this function instead: for each range
	of addresses the method, the CFA, and where the caller's PC and frame pointer are.

*--debug-dir* _DIR_
	As for *record*.

*--format* *text*|*json*
	JSON is one object: *passes*, *files* (with *--rules*, *functions*), *notes* and
	*errors*. A file has *path*, *architecture*, *build_id*, *code_bytes*, *coverage*,
	*tables*, *frame_pointers*, *names*, *lines*, *debug_file*, *runtime*,
	*no_unwind_data*, *disagreements*, *remedies* and *below_minimum*. *runtime* is null,
	or has *name*, *version* and *known*.

With no file or process, it shows the kernel, its BTF, your capabilities and the
sysctls that matter, and then what will work and how to fix the rest: each capture,
waits, hardware events, kernel names and *stack -p*. It loads the BPF
programs and opens perf events, but samples nothing. It exits 1 if you cannot record.
In JSON, each of *features* has *works* and *remedy*.

# STACK

Prints every thread's stack, innermost frame first, with lines, inlined calls, the frames of
Python, Java and JavaScript, and a verdict. Threads with the same stack are grouped, and a recursion is folded. An
incomplete stack gives its reason and remedy, and the exit status is still 0.
The target's files are parsed in a sandbox. It has 4 GiB of memory, and is given up
if it makes no progress for a minute, as on a file server that does not answer.

*-p*, *--pid* _PID_
	A running process. It takes the right to *ptrace*(2) it. Root also gets the kernel
	frames of threads that are asleep and, with BPF, wakes none of them.

*--core* _FILE_
	A core dump from the kernel, *gcore*(1) or qemu-user, plain or compressed with zstd
	as in /var/lib/systemd/coredump. The thread that crashed comes first, with its signal.

*--exe* _FILE_
	The core's program, if it has moved. Another build is an error.

*--sysroot* _DIR_
	Look for the core's binaries and their debug files under _DIR_ first.

*--debug-dir* _DIR_
	As for *record*. A core's binaries are sought here too: by base name, by path,
	and as .build-id/_xx_/_rest_.

*--no-runtimes*
	As for *record*.

*-v*, *--verbose*
	Show how long each thread was paused at most, and what led from each frame to
	its caller: *dwarf*, *sframe*, *go*, *jvm*, *v8*, *fp*, *signal*, or *call* after a call to an
	address that holds no code.

*--format* *text*|*json*
	JSON has *pid*, *name* and *stacks*; a core adds *truncated* and *signal*. A stack
	has *threads*, *verdict* and *frames*, and *reason* and *remedy* if it is incomplete.
	A thread has *tid* and, if live, *name*, *state* and *paused_ns*. A frame has
	*function*, *kind* (native, inlined, kernel, jit, language, mark, unknown, or omitted with a
	*count*) and, where known, *address*, *binary*, *build_id*, *file*, *line* and *method*.
	A language's frame whose line is an estimate also has *estimated*.

## A running process

Threads are read one after another, so their stacks are not of one instant. A
sleeping thread is read through /proc, which wakes nothing but shows few registers. If
its stack needs more, as in Go or with frame pointers, cairn takes them from BPF, which
wakes nothing either. That needs root, and a host where *cairn check* says that BPF works.
Python's frames need no registers with glibc, but do with musl.

A thread is paused, for a copy of up to 1 MiB, if it is running or stopped, if it
keeps waking while it is read, or if it needs those registers and there is no BPF. In
the last case cairn says so. One in uninterruptible sleep is never paused, and one
that does not answer in 2 seconds is given up. The median pause is 0.16 ms for 8 KiB
of stack, 0.3 ms for 128 KiB and 1.2 ms for 1 MiB, by *make bench-stack-pause* as root
on a busy 2-CPU x86-64 virtual machine.

No signal is sent or lost and a stopped process stays stopped, even if cairn is
killed. A paused thread's system call starts again, but the thread can tell:

- A transfer that is partly done returns its count so far, as a long *write*(2) to a
  pipe does.
- Some calls begin their timeout afresh: *epoll_wait*(2), *sigtimedwait*(2),
  *semtimedop*(2), *io_getevents*(2), *io_uring_enter*(2), and those on a socket or
  terminal that has a timeout. If *stack* runs more often than that without BPF, they
  never time out. Sleeps, *poll*(2), *select*(2) and futexes keep their deadline.
- The calls that *signal*(7) says a stop interrupts fail with EINTR if SIGKILL hits the
  process cairn-copier during the pause.
- On AArch64 those calls fail with EINTR, as under a debugger. An epoll wait with no
  signal mask is spared, unless it has just begun or a signal comes too. Its descriptor
  is read microseconds before the pause; a thread that moves to another in that time,
  with every other argument the same, waits once more on the first.

On AArch64, /proc does not show the link register, so without BPF a thread in
uninterruptible sleep may have only its innermost frame.

## A core dump

Binaries are found by the core's list of files, and checked against the build IDs
that it holds. One that is missing or of another build gets a warning, and stacks
end at it. A truncated core gives the frames that it still holds; if it has lost a
binary's build ID, a warning says that the file was taken on trust.

A core from qemu-user has neither the list nor build IDs, so its files are taken on
trust. Give *--exe*, and qemu's *-L* directory as *--sysroot*; the loader's own list
then leads to the libraries.

Of more than 4096 frames, the 3840 innermost and the 256 outermost are shown. Tail
calls leave no frame, and JIT code has no names, Java's included. JavaScript's functions are named, but those of
Node's own scripts have no lines. A compressed core is held in
memory in compressed form. Past 4 GiB of that, or 256 GiB unpacked, run *zstd -d* first.

# SYMBOLIZE

Gives the function, file, line and inlined calls of addresses, innermost first.
Without *-e* it copies logs, or standard input, and adds these after each frame that
glibc's *backtrace_symbols*(3) wrote. Other text is unchanged. A frame gets the line
of its call or, if a signal struck it, of its instruction. A frame that does not fit
the file says so; a log has no build IDs, so another build can also go unnoticed.

*-e*, *--exe* _FILE_
	Look up the operands, or the words of standard input, as *addr2line -afipC*
	does; those switches are accepted. Each is an ELF virtual address in
	hexadecimal, or _FUNCTION_[+_OFFSET_]. Of several functions with that name, the
	first is taken, with a warning. Shared code is followed by all of its symbols,
	in JSON as *shared_by*.

*--binary* _FILE_
	Read this for the log's file of the same base name, and for the bare addresses
	of a static program that is not PIE. May be repeated. Other files are sought as
	logged, and a bare name in *PATH* first; one that is replaced is read again.

*--debug-dir* _DIR_
	As for *record*.

*--format* *text*|*json*
	JSON is one object a line: *address* and *calls* with *-e*, otherwise *text* and
	*frames*. Each call has *function*, *file*, *line* and *inlined*. In a *text* that
	is not UTF-8, stray bytes and control characters become ?.

Files are parsed with your own rights, outside the sandbox. A line longer than
64 KiB is taken in parts.

# OUTPUT

These options serve *record*, *query* and *report*.

*-o*, *--output* _FILE_
	May be repeated. A name that ends in .zst is compressed, and *-* is standard
	output. The file is replaced only when the new one is complete, and an
	interruption leaves nothing behind. Under sudo it belongs to the user who called
	sudo. Files are written before pipes and terminals.

	The default is folded stacks on standard output, if that is not a terminal and
	no command is run. Otherwise *query* and *report* show the table, and *record*
	writes cairn.folded, or the like for another *--format*; the last one becomes
	cairn.folded.old.

*--format* *html*|*svg*|*pprof*|*text*|*json*|*folded*
	Without this, the name decides: .html, .svg, .pb.gz or .pprof, .folded, and .txt or
	.json for *TABLES*. Names of formats that cairn cannot write, such as .png and .csv,
	are refused. Other names get folded stacks.

	A single output gets this format whatever its name. Of several, only those get it
	whose names do not decide, so *--format text -o - -o keep.pb.gz* shows the table
	and keeps the pprof.

*--focus* _REGEX_, *--ignore* _REGEX_
	Keeps only, or leaves out, the stacks in which the process's name or a frame's
	matches. The pattern is an extended one, as for *grep -E*. It sees a name
	without its suffix, such as \_[k].

	A pattern that would take far too long, as several back-references or very large
	counts can, is refused with the cause. If that shows only at the end of *record*,
	the profile is written unfiltered and the exit status is 1.

*--thread* _NAME_
	Keeps only threads of this name. In a folded file, that is the second frame.

*--threads*
	Puts the thread's name after the process's.

*--group-by* *unit*|*container*|*pod*|*cgroup*|*pid*|*command*
	Adds a root frame: the unit, container:_NAME_, pod:_NAMESPACE_/_NAME_, the
	cgroup's path, pid:_N_, or the command line. A container in a pod is
	container:_NAMESPACE_/_POD_/_NAME_. An ID stands in for a name that is not known.
	By *unit*, a container that runs within a unit of the host, as nspawn's do, is one
	group; use *cgroup* to see the units inside it. Arguments can hold secrets, so only
	*record* has *command*; read the result before sharing it.

*--no-kernel*
	Leaves out kernel frames. Their samples count for the last user frame.

*--language-only*
	In each stack that has a language's frames, leaves out the native, inlined and kernel
	frames, so that their time counts for the function that called them. A language's
	frames are those that end in \_[j], except [jit]\_[j]. Marks such as [blocked] stay,
	and other stacks do not change. *--focus*, *--ignore* and the summary's advice still
	see every frame. Of a folded file, the first frame stays as the process's name, and
	with *--threads* the second too.

	Without this option, the table of such a profile ends with a further list: the
	language's functions, each with the time of its native and kernel callees as its own.

# TABLES

A table lists the top processes or groups, any waits, and the top functions. _Self_ is the
time in a function itself, and _Total_ includes what it calls; a recursion counts once.

The options below shape it. With no *-o* or *--format*, they make *query* and *report* print
a table even to a pipe. If none of *record*'s outputs is a table, it prints one after its summary.
*--tree*, *--callers* and *--source* replace the usual lists, and can be combined.

*--by* *function*|*binary*|*file*|*line*
	What a row adds up. A frame with no file goes by its binary, or for *line* by
	its name. Folded text has only functions, and a comparison has no lines.

*--sort* *self*|*total*
	The order of the rows. The first column counts what they are sorted by.

*--limit* _N_|*all*
	The most rows in each list. Without it, text has 10 processes and 30 functions, JSON has
	all, and a tree has the branches with at least 1% of its root.

*--tree*
	The calls from the roots down. An only callee stands right under its caller, and the
	tree forks where there are several. A long name has <...> for its template arguments.

*--callers* _REGEX_
	For each of the ten heaviest functions that match, a tree of its callers, out to the
	process. A name matches with or without its suffix, and a script's also without its
	file. The figures in a caller's row are the function's own, on that path.

*--source* _REGEX_
	The source of the functions that match, with each line's share; see *SOURCE*.

## JSON

One object. Later releases may add members. Counts are in its *unit*, and a name is spelled as in
*FOLDED STACKS*. Every object has *kind*, *title*, and *summary*, a list of the lines that say
how far to trust it.

*kind* is profile
	*unit*, *by*, *total*, *duration_ms* (or null), and four lists.
	*roots* have *name* and *total*, and for a PID its *process*.
	*rows* and *language_rows* have *name*, *kind* (native, inlined, kernel, language,
	mark or task), *self* and *total*; by line, also *file* and *line*.
	*waits* have *state* (blocked, waiting_for_cpu or never_woke), *function*, *total_ns*,
	*count*, *longest_ns*, and *stack*, with the innermost frame first.
	With *--wakers* there is also *wakers*: the same, with *waker* in place of *state*, and a
	*function* of null if there is no stack. A heap adds *allocated* and *allocated_rows*, which
	are *total* and *rows* for all bytes allocated.

*kind* is comparison
	*unit*, *by*, *notes*, *scale*, *baseline_runs*, and *total*, which is a change. A
	change has *baseline* (scaled), *new*, *change*, *noise* and *within_noise*.
	*self_changes*, *total_changes* and *language_changes* list changes, each with *name*
	and *kind*. With *--fail-above*, *check* has *threshold* (0.1 for 10%), *passes*, and
	*growths*: the changes above it, each with *share* and *name*, which is null for the total.

*kind* is timeline
	*step_ms*, and *intervals* with *start_ms* (since 1970), *covered_ms*, *cores* (null if
	there is no data) and *top*, which is null or has *name* and *cores*.

In place of those lists, *--tree* gives *tree*: rows or changes in the order of the text, each with its
*depth*. One that stands for several light branches has their number as *hidden*, and no name.
*--callers* gives *callers*, a list of such lists, and the count *unlisted_callers*. *--source*
gives *sources*, each with *name*, *file*, *self*, *total*, *caveat* (or null) and *lines*. A line
has *line*, *text* (or null), *self* and *total*.

# SOURCE

*--source* shows up to 200 functions, in a table or on the page. It needs lines: debug information
or a language's frames, and for *query* also *lines* in *cairn.conf*(5). Only the page and the table
hold the text; a pprof file does not.

A file is sought under the root of the process, if *record*'s target still runs, and then at its
path on this host. After that, each shorter ending of the path is tried under the current
directory, so run *report* from the top of the source tree. A Java class is sought by its package
there, in src and in src/main/java.

A target chooses those paths, so cairn reads only a file that is source by its extension or its #!
line, has at most 16 MiB, and is readable by all or belongs to a user other than root who runs cairn.
It warns if the file was written after the recording began, does not fit the function's lines, or
matches only by its base name. A
smaller edit from before the recording goes unnoticed.

A line's share is less exact than a function's, because of *skid*: the CPU takes the interrupt a
few instructions after the one that held it up. So the time of a slow load or a division often
shows on the line that runs next. The compiler also mixes the instructions of nearby lines. Read a hot
line together with the one that runs before it. The line of a call is exact.

# FLAME GRAPHS

An .html file is one page that works offline, on a phone too. Roots are at the top, and
the widest callee comes first. The address keeps the zoom, the search, the span, the
process and thread, the chosen function and the table's order. So Reload and Back work,
and the file with its address shows somebody else the same view. The page names any part
of an address that does not fit its profile.

## The timeline

The timeline has a lane for each of the busiest processes, or for the threads of one. A
drag across it, like the process and thread menus, narrows everything else on the page. A
click on a lane's label shows only that lane, and another click undoes that. With
*--group-by* *pid* the menu also tells apart processes of one name. Time in which sampling
was off is bare, and the axis is red where samples were lost. Times are in the browser's
zone. Folded input has no timeline or menus.

For a page or pprof, *query* bounds its time and memory in three ways, and says when it does.
*--timeline* keeps its steps for any range.

- If the range has more than 256 MiB of history, a step is at least an hour.
- Past 1.5 million combinations of stack, thread and step, the steps grow longer.
- If one step still has more, each process's threads are added up, unless you give *--threads*
  or *--thread*.

## A function

Click a row of the table, or a box and then "Callers and callees". The graph then merges
all calls of that function, with its callers above it and its callees below. A pane lists
the direct callers and callees, and each line's share of all that is shown. The lines have
their text if the function matched *--source* _REGEX_ when the page was made. A recursive function's graph starts from
its outermost call. Calls that were inlined have a row of their own, and the pane links
the two.

The table has a tab that ranks the processes, or the groups of *--group-by*. A command
that is too long for its box keeps the arguments that tell it from the other runs of its
program, such as the file that was compiled.

## Search

Search ignores case. A text that no name contains is taken as a regular expression. A
strip along a box shows how much of it leads to matches, and "Next match" goes to them,
however narrow they are and also outside the zoom.

A regular expression can hang a browser. So one that came in an address waits for Enter,
unless it is simple: at most one repetition, one group and 16 alternatives.

## Keys

[[ *Key*
:[ *Action*
|  arrows
:  Move in the graph, the table or the timeline; with Shift, choose a span
|  Enter, Backspace, 0
:  Zoom in, out by one step, and all the way out
|  /, n, N
:  Search; go to the next or the previous match
|  f
:  Choose the function under the pointer, or the current box's
|  c
:  Copy the stack under the pointer, or the current box's
|  Esc
:  Undo the search, the zoom, the function and the span, one at a time
|  i
:  Invert: the functions that ran, and under them their callers
|  t, d, ?
:  Table, dark colours, list of keys

## Waits, comparisons and pictures

A function that waits for more than half of its time has the colour of the wait, and a
strip along its box gives the shares of blocked, waiting for a CPU and running. A cell of
the timeline is filled from below as far as its tasks ran. As in the text table, a wait is
the self time of the last function of your own code.

In a comparison a box is as wide as both profiles together, so code that vanished stays,
struck through. Red grew, blue shrank, and grey is within noise. The table gives each
function's change, before and after, for itself or with its callees. Changes beyond noise
come first, and the others are in brackets. A comparison has no lines.

An .svg file is a still picture with no script. It leaves out boxes under half
a pixel wide, and rows past 400.

# FOLDED STACKS

```
redis-server;_start;__libc_start_main;__libc_start_call_main;main;aeMain;write;ksys_write_[k] 41
ffmpeg;[incomplete: no unwind data in libx264.so.164];[libx264.so.164+0x4b2a0] 7
```

A line is the process's name, the frames from the root, and the count of
samples. Lines are sorted and unique, and valid UTF-8. A ; in a name becomes :.
C++, Rust, D and Ada names are demangled, without parameter lists or hashes.

[[ *Frame*
:[ *Meaning*
|  name\_[k]
:  In the kernel
|  name\_[i]
:  Inlined into the frame before it
|  name\_[j]
:  Made by a JIT; [jit]\_[j] if it has no name
|  name (app.py)\_[j]
:  A script's function; name (app.py:12)\_[j] with *--lines*
|  shop.Cart.total\_[j]
:  A Java method; shop.Cart.total (Cart.java:12)\_[j] with *--lines*, or :~12 for an estimate
|  [estimated]
:  The inlined calls after it are an estimate, or may be missing
|  [stub: NAME]
:  Code that the JVM made for itself
|  [builtin: NAME], [builtin], [regexp], [wasm]
:  Code in Node that is not JavaScript; see *JAVASCRIPT*
|  name [shared]
:  One of several functions with the same code; see below
|  [file+0x4b2a0]
:  A function with no name, by its first address
|  [blocked], [waiting for cpu]
:  Ends the stack of a wait
|  [woken by THREAD]
:  Follows [blocked], and the waker's stack follows it; see *WAKERS*
|  [allocated]
:  Ends each stack of a heap
|  [incomplete: REASON]
:  Stands where the root would be

A linker's *--icf*, and GCC at *-O2*, keep one copy of functions whose code is
identical. The samples of them all then show under one name, with that function's
lines and inlined calls, although it may never have run. *cairn symbolize -e* _FILE_
_NAME_ lists the others that still have a symbol. The mark needs DWARF, unless two
mangled symbols show the sharing; so C has none with *--no-inline* alone, nor in the
history by default.

# PPROF

A name that ends in .pb.gz or .pprof gets pprof, for *go tool pprof* and profile
stores. The sample types are samples/count and cpu/nanoseconds. It holds
binaries, build IDs, inlined calls, source lines and each function's start line,
and from *record* also addresses. The history has inlined calls and lines only with
*inline_frames* and *lines* in *cairn.conf*(5). The summary is in its comments.

The labels are *process*, *thread*, *pid*, *cgroup*, *unit*, *container* (the ID),
*container_name*, *pod* (the UID) and *pod_name*; *verdict* unless the stack is exact; and *command* with *--group-by
command*. Kernel frames are in the mapping [kernel.kallsyms], JIT frames in
one that begins with [jit], and Python's and Java's in one that begins with [language]
or, where the line is an estimate, [estimate].

A profile of waits has the sample types off_cpu or wall, in microseconds; waits/count; and in wall mode
cpu_samples/count. Its samples have the labels *state* and *longest_wait*.

A heap has alloc_space and inuse_space, in bytes, and samples/count.

The times of the samples are in field 1931, which other tools skip and do not keep. It is a packed
list of numbers. In the profile: the length of a tick and the time of tick 0, in milliseconds, and then
the start, length and lost samples of each span. In a sample: pairs of a tick and the count in it.
A heap's sample has field 1932 instead, with five numbers for each tick: the tick, the samples, the bytes from it
that are live at the end, and the bytes allocated and freed in it.

```
go tool pprof -tagfocus process=postgres -list XLogFlush night.pb.gz
cairn record -p PID -d 30 -o cpu.pprof && go build -pgo=cpu.pprof
```

cairn reads pprof from any producer, and takes the sample type that pprof would
show: a heap profile counts bytes. It refuses negative values, and more than 32
million frames.

# VERDICTS

*exact*
	Every step came from an unwind table, from the JVM's own code and tables, or from a frame of V8's, and the stack reached a true outermost
	frame: a thread's, or a coroutine's first. Samples with no user stack, such
	as those of kernel threads and exiting tasks, count here too.

*frame_pointer*
	The stack reached an outermost frame, but a step had no table, so a caller
	may be missing. Such a step follows the frame pointer or, as in hand-written
	assembly, the instructions up to the function's return.

*incomplete*
	The stack stopped early, and a caller may be missing; or a language's frames
	are missing, or have no sure place or name. The summary names the cause and the remedy.

# REMEDIES

The summary of *record* and *query* gives the three largest causes of incomplete
stacks, and the binaries with most self time in unnamed frames, each with a remedy. A
binary that has only unnamed callers comes after those, if they are in 5% of the stacks.
The page and pprof files hold the summary too. *report* adds a remedy for unnamed frames with
a build ID, unless the file's summary has one.

```
 18.8% of self time is in unnamed frames in /usr/lib/x86_64-linux-gnu/libsqlite3.so.0.8.6: install libsqlite3-0-dbgsym ...
```

A remedy there, or from *check* or *stack*, fits the target:

*Compiler*
	Flags are those of GCC and Clang, Go, Rust, OCaml, GHC or Zig, by the traces that
	each leaves in a binary. For another compiler, and for a mix of Rust and C++, the
	remedy names no flag. A stripped library with no such trace, such as one that
	an older Rust built without its standard library, passes for C.

*Runtime*
	A flag is left out if this build of the runtime lacks it, or if the process has it on
	its command line or in a variable such as JAVA_TOOL_OPTIONS or NODE_OPTIONS. If that
	cannot be told, as when the process is gone or takes options from a file, the
	remedy says "unless that is so already". The arguments and the environment reach
	neither the profile nor the process that makes it.

*Package*
	The lists of dpkg, apk and pacman under the target's own root give the debug package;
	with RPM, the remedy is the command that finds it. The debuginfod server is named for
	Debian, Ubuntu, Fedora, CentOS, Arch and openSUSE Tumbleweed. cairn does not ask the
	archive whether that package exists: a few of Debian's end in -dbg and not -dbgsym,
	and it knows only the common ones.

The daemon stores each remedy as it was at the time. Debug symbols also name earlier
samples (see *NAMES AFTERWARDS*); any other remedy helps only later ones. History from an older daemon has none. For that, *query* looks at this
host's copy of a binary, if that is the same build and is in a system directory such as
/usr; it cannot tell a runtime's flags.

# STATISTICS

*samples*, *lost*
	Samples in the profile, and samples that were due but are not in it.

*skipped*
	Those of the lost whose tick fell in a BPF program or an operation on a BPF map,
	where the kernel takes no sample. Skipped events of *-e* are not counted.

*exact*, *frame_pointer*, *incomplete*
	Samples by verdict.

*steps*
	Steps from a frame to its caller, under *fp*, *dwarf*, *sframe*, *go*, *hotspot* and *v8*.

*incomplete_causes*, *unnamed_causes*
	Lists of *reason*, *binary*, *samples* and *remedy*, the largest first. For unnamed
	frames, *samples* are those in which one is the innermost, and *stacks* those that
	have one anywhere past a thread's first three frames.

*without_user_stack*, *without_stack_bytes*
	Samples that had no user stack, and those whose bytes did not fit in the ring.

*side_band_gaps*, *side_band_lost*, *throttles*
	Times that records of mappings were missed, how many were, and times that the
	kernel held sampling back.

*unit*, *quota_throttled_ms*
	What the profile's counts are, and how long a CPU quota held the target back.

*worker_restarts*
	Times that the sandboxed worker died or hung, and was replaced.

*heap*
	Only in that mode: *live_bytes*, *live_bytes_error* (two standard deviations) and
	*allocated_bytes*. *unwatched_bytes* found the table full, and the release of *doubtful_bytes* may
	have been lost. *missed_calls* had no return that a probe saw, and *missed_frees* are blocks whose
	address was given out again. *late_processes* ran for a moment without probes, and
	*unprobed_processes* had none. *slowdown* (1 is twice the CPU time) comes from *target_cpu_ms* and
	*probes_cpu_ms*, and *detached* tells whether *--max-slowdown* ended the run.

*capture*, *deferred_chains*
	*bpf* or *perf*, and the samples whose callchain the kernel deferred.

*rate_hz*, *period*, *duration_ms*, *notes*
	The rate or an event's period (the other is 0), the time sampled, and the
	summary's remarks.

# ARCHITECTURES

cairn runs on x86-64 and AArch64, and samples the host's 32-bit processes too. On
either, *check*, *symbolize* and *stack --core* read files of all four kinds. Name
their libraries with *LD_LIBRARY_PATH*, *--binary* and *--sysroot* respectively.

*AArch64*
	Signed return addresses need no option. It is verified only under emulation.

*i386*
	Unwound by CFI and frame pointers. A Go stack is marked where it leaves its
	goroutine.

*32-bit Arm*
	ARM-mode code is unwound by .debug_frame, or by frame pointers as gcc lays them
	out. Thumb code, Go, and code with only .ARM.exidx end a stack with a mark; so does
	the C library, without its debug file. *--capture perf* names only the leaf, and
	*stack* takes a core, but not *-p*. Sampling is untested.

# PYTHON

*record*, the daemon and *stack* show Python's own functions, in their places among the
frames of C and of the kernel. The process needs no flag and no restart.

```
sudo cairn record -p "$(pgrep -o gunicorn)" -d 10 -o app.html
python3;_start;...;<module> (app.py)_[j];Report.build (app.py)_[j];builtin_sorted;score (app.py)_[j];float_pow 41
```

A frame has the function's qualified name and its file's base name. Python 3.9 and 3.10
keep no qualified name, so there it is _build (app.py)_. *record --lines*, or *lines = yes*
for the daemon, adds the line; *stack* always has it. In *record*, *query* and *report*,
*--language-only* leaves out the other frames. The interpreter's loop, and the functions
that only pass a call on, are left out. A stripped interpreter has no names for some of
those, so they stay, as [python3.11+0x5c7010], until its debug symbols are installed.

This holds for 64-bit CPython 3.9 to 3.15 and its free-threaded builds, whether stripped,
shared, embedded or in a container, with *-X perf* and with the JIT. cairn knows CPython
by what it exports, and not by its file's name. *cairn check -p* _PID_ tells whether a
version is known. With any other, with an alpha or beta, or without BPF, stacks stay native
and cairn says why. *stack* needs no BPF.

A thread that has released the GIL has its frames too. A generator or coroutine is in the
stack while it runs; an asyncio task that awaits is in none. A greenlet's stack begins at
its own first function. While the JIT's code runs, the innermost frame has no line, since
Python does not keep it up to date. \_PyEval\_EvalFrameDefault shows only in the few
instructions in which a call has no frame yet, or none any more.

A stack that may be wrong begins with a mark:

[[ *Reason*
:[ *Meaning*
|  Python frames were not read
:  One of the first samples of a program that cairn had not yet seen. That user's later processes of it are named from their first sample, however brief.
|  Python's state is inconsistent
:  The sample struck while a frame was being linked, a wait ended after the interpreter had, or the process's memory is corrupt or swapped out.
|  Python frames do not fit the native stack
:  They are shown together, without the C frames between them.
|  Python is switching stacks
:  Between two greenlets. The frames may be of either.
|  Python has unlinked the callers
:  3.9 does so when an exception is thrown into an await, as when a task is cancelled, until that code next waits.
|  Python stack too deep
:  The innermost 2048 are kept.
|  Python function could not be named
:  It shows as [unknown]. It never gets the name of a later function at its address.

To do this, cairn reads code objects, with their names and tables of lines, from the heap of
a target that has loaded CPython. It reads no variables, and keeps only names and lines.
*--no-runtimes*, and *runtimes = no* in *cairn.conf*(5), turn that off.

# JAVA

*record*, the daemon and *stack -p* show Java's methods, in their places among the frames of
C, of the JVM and of the kernel. The JVM needs no flag, no agent and no restart, and may be in
a container. This holds for HotSpot of JDK 8 to 25, with any collector, and with either capture.

```
sudo cairn record -p "$(pgrep -o java)" -d 10 -o app.html
java;clone3;start_thread;ThreadJavaMain;JavaMain;shop.Main.main_[j];shop.Cart.total_[j];java.util.HashMap.get_[j] 17
```

A method has one name, whether it is interpreted, compiled or inlined; overloads share it.
*record --lines*, or *lines = yes* for the daemon, adds the file and line. Classes that the JDK
generates lose the numbers that differ between runs, as in shop.Cart$$Lambda.apply and
jdk.proxy.$Proxy.save. The functions that only lead from C into Java are left out. Adapters,
barriers and intrinsics show as [stub: NAME]; up to JDK 24, most intrinsics have a name of their
own there. The collector's and the compilers' threads are native code.

## Estimates

A compiler notes which line, and which inlined method, its code belongs to only at calls of
Java methods and at safepoints. So the innermost method that has a frame is exact, and so are its
callers. If a sample strikes in compiled code, the line and the methods inlined there are those of
the next such place, and may be a neighbour's. If it strikes in an intrinsic or a barrier, the inlined
methods that lead there are left out:

```
...;shop.Cart.total (Cart.java:~12)_[j];[estimated];shop.Item.price (Item.java:~7)_[j] 5
...;shop.Cart.total_[j];[estimated];[stub: dpow] 9
```

That mark does not make a stack incomplete, and has no row in a table. An inlined method
with no call, check or safepoint in it is never noted, even if it is a hot loop. Its time goes to its
caller, and only the ~ of *--lines* shows that this is an estimate. The summary gives
the share of such samples, from 5% on. A JVM that runs with -XX:+UnlockDiagnosticVMOptions
\-XX:+DebugNonSafepoints notes nearly every instruction, and cairn uses that.

## Marks

[[ *Reason*
:[ *Meaning*
|  Java code was gone before it could be read
:  The JVM exited, unloaded classes or freed compiled code just after the sample; or it has an agent, which may have redefined classes. A method that may have been replaced shows as [unknown].
|  Java's collector may have unloaded classes
:  With -XX:-UsePerfData, cairn must take each collection for an unloading. That marks many samples of a program that has class loaders of its own. -XX:+PerfDisableSharedMem writes no file either, and does no such harm.
|  Java code came faster than cairn may read it
:  cairn limits how fast it reads JVMs, and the samples showed new code faster than that.
|  Java's stack is between two frames
:  The JVM was passing an exception on, or moving a frame.
|  Java is deoptimizing a frame
:  It was replacing a compiled frame by interpreted ones.
|  Java virtual thread's callers are in the heap
:  A virtual thread that resumes gets only its innermost frames back on the stack.

cairn reads the JVM's memory a moment after each sample: its generated code, its classes and its
counters. That takes the right to *ptrace*(2) it, but stops nothing. It reads no Java objects,
and keeps only names and lines. With *--no-runtimes* or *--unwind fp*, without that right, or
with another version, the JVM is a JIT like those below, and the summary gives a remedy.

# JAVASCRIPT

*record*, the daemon and *stack* show the functions of a Node process, in their places among
the frames of C++, of add-ons and of the kernel. The process needs no flag and no restart.
This holds for Node 18, 20, 22, 24 and 26, stripped or not, with worker threads and cluster
workers. Sampling them needs BPF. Node 24 calls its process MainThread, and 26 node-MainThread,
so that is the first frame there.

```
sudo cairn record -p "$(pidof -s node)" -d 10 -o app.html
node;_start;...;answer (shop.js)_[j];page (shop.js)_[j];[builtin: sort];byPrice (shop.js)_[j] 17
```

A function has one name, whether it is interpreted, compiled or inlined. That is the name in its
source, or else the one that V8 has inferred, as in *node --cpu-prof*. A function or a script with
neither is <anonymous>. *record --lines*, or *lines = yes* for the daemon, adds the line. Only that
tells the anonymous functions of one file apart, and in a minified file nothing does. Files and
lines are those that Node ran: a sourceURL comment names a script, but source maps are not read. An
async function that has resumed has no callers from before its await.

[[ *Frame*
:[ *Is*
|  [builtin: map]
:  A function that is built into V8. Optimized code may have it inlined, and then it is absent.
|  Builtins\_LoadIC, [builtin]
:  Another of V8's own routines, by its symbol if there is one. It shows only as the innermost frame.
|  [regexp]
:  A compiled regular expression.
|  [wasm]
:  One or more frames of WebAssembly, or of asm.js.

If the process writes a perf map, the last two get their names from that. The functions
that only lead from C++ into JavaScript are left out.

Only the innermost frame, with the calls that are inlined into it, can be an estimate:

- Its line is one, shown as app.js:~12, while it runs in the interpreter, or in code from Maglev,
  the quicker of V8's two optimizing compilers. In other code it is one only on a rare path, such as
  a call of the garbage collector.
- Its inlined calls then follow [estimated], as in *JAVA*. With nothing after it, that mark says
  that inlined calls may be missing; in some releases of Node 24, Maglev's code often has it.
- In Maglev's code, the caller of an estimated call may have no line.

A garbage collection appears where V8 started it: mostly under an allocation, but also under a check
for interrupts in any function. The part that V8's own threads do has no JavaScript frames. In Node
22 and 24, the summary counts many of a collection's stacks as found by frame pointer, since one
routine of the collector has no unwind table.

A function that has not yet made its frame may be absent, and its time then goes to its caller.

[[ *Reason*
:[ *Meaning*
|  JavaScript frames were not read
:  One of the first samples of a program that cairn had not yet seen. It has [jit] frames.
|  JavaScript's state is inconsistent
:  V8 was passing an exception on or replacing a frame, or a caller's code or line was not found. Inlined calls may be missing.
|  JavaScript's callers are beyond a stack of WebAssembly's
:  A function made by WebAssembly.promising (JSPI) runs on a stack of its own. Only what it calls is shown.
|  JavaScript stack too deep
:  The innermost 1024 to 2048 frames are kept. A sample that meets several hundred new functions at once keeps fewer.
|  JavaScript function could not be named
:  It shows as [unknown]. It never gets the name of a later function at its address.

To do this, cairn reads functions, compiled code and scripts from V8's heap. For lines it reads
each script's source once. A sample copies up to 128 KiB of new sources. cairn reads the rest a
moment later, along with any source of over 32 KiB and Node's own scripts. If a source has moved by then, or the process has exited, those
samples have no line there. cairn reads no variables, and keeps only names and lines.

cairn knows V8 by what it exports. *cairn check -p* _PID_ tells whether a build is known. With
another version, such as that of an odd-numbered Node, or with compressed pointers, the summary says
so. Then, and with *--no-runtimes*, *--unwind fp* or without BPF, Node is a JIT like those below.

# RUNTIMES

Other interpreters show their C frames. Code from a JIT is named from a perf map or a
jitdump, which the runtime must be asked to write:

*Node.js*
	\--perf-basic-prof --interpreted-frames-native-stack, only where cairn cannot read
	its frames; see *JAVASCRIPT*

*Java*
	Only where cairn cannot read its frames; see *JAVA*.
	\-XX:+PreserveFramePointer for stacks. For names, from JDK 16 on,
	\-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or
	*jcmd* _PID_ Compiler.perfmap before the run ends. Only *jcmd* serves the daemon.

*Python 3.12 and later*
	\-X perf, only where cairn cannot read its frames; see *PYTHON*

*Ruby 3.3 and later*
	\--yjit-perf

*Erlang/OTP 24 and later*
	\+JPperf true

*.NET*
	DOTNET_PerfMapEnabled=1; before .NET 6, COMPlus_PerfMapEnabled=1

*PHP 8*
	opcache.jit_debug=0x10

*Wasmtime 8 and later*
	\--profile=perfmap

Of a runtime that writes both, the jitdump is taken first, and the perf map for what
the jitdump lacks. A perf map has no times: cairn warns if it was last written over
10 s before the process's first sample, since an address may have been reused. That
is for the JVM and for unknown runtimes; the others above add to the map as they compile.
If it is written anew during the run, the new names replace the old.

# EXIT STATUS

0 done, 1 failed, 2 wrong usage, 3 a check did not hold (*--fail-above*, *status --check*).
*record --* _COMMAND_ and *top --* _COMMAND_ pass on the command's
status, which is 128 plus the signal if one ended it.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Read only with *--debuginfod*. sudo drops it, so set it after the word sudo.

*TERM*, *NO_COLOR*, *LC_ALL*, *LC_CTYPE*, *LANG*
	For *top*'s screen. Unless the locale is a UTF-8 one, a character outside ASCII is shown as ?.

*LD_LIBRARY_PATH*
	Where *check* also looks for libraries.

*CAIRN_BPF_LOG*
	If set, shows libbpf's and the verifier's messages.

# EXAMPLES

Ten seconds of a running server:

```
sudo cairn record -p "$(pidof redis-server)" -d 10 -o redis.html -o redis.pb.gz
cairn report redis.pb.gz --baseline last-week.pb.gz
```

Which compile makes the build slow:

```
sudo cairn record --group-by command -o build.folded -- make -j8
```

What was running at 03:12:

```
sudo cairn query --since 03:00 --until 04:00 --timeline --group-by unit
sudo cairn query --since 03:10 --until 03:15 --unit postgresql -o night.folded
```

An AArch64 program and its core, on x86-64:

```
LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib cairn check app
cairn stack --core core --exe app --sysroot /usr/aarch64-linux-gnu
```

# SEE ALSO

*cairn-push*(1), *cairn.conf*(5), *perf-record*(1), *debuginfod-find*(1)
