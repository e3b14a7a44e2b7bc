cairn.conf(5)

# NAME

cairn.conf - settings of the cairn service

# DESCRIPTION

*cairn daemon* reads /etc/cairn/cairn.conf when it starts and on SIGHUP
(*systemctl reload cairn*). The file and every key in it are optional. A mistake
is reported with its line; a reload then fails, and the old settings stay.

Lines are _KEY_ = _VALUE_, with or without a [daemon] heading. # and ; begin a
comment. Letter case, spaces, quotes around a value, CRLF and a BOM make no
difference. The limits are 4094 bytes a line and 10,000 lines.

# KEYS

*rate* = 19
	Samples a second on each CPU.

*include_cgroups*, *exclude_cgroups*
	Cgroups, separated by commas or spaces, by their path in /proc/_PID_/cgroup.
	Both keys may be repeated, for up to 256 paths of up to 254 bytes. A path
	covers the cgroups below it, and the nearest one decides. If none is included,
	all that is not excluded is sampled. A cgroup need not exist yet, and keeps
	its rule when its service restarts. No memory of an excluded process is read.
	With BPF, a process 64 or more levels deep is sampled only if no path is given.

*max_age* = 7d
	How long history is kept: 10s or more, in s, m, h, d or w. If the clock jumps
	ahead by more than a minute while the daemon runs, nothing expires by age
	until this long has passed or the daemon restarts. If it starts more than this
	long after the history ends, nothing does for an hour, in case the clock is wrong.

*max_size* = 1G
	The most disk space for history: 64K or more, in K, M, G or T, each 1024 of
	the one before. The oldest goes first. The rollups that make long queries quick
	count too. They add a fifth on a large host, and half or more on a small one.
	*cairn status* says how many days the limit holds.

*max_memory* = 256M
	The ceiling on the worker's heap: 32M or more; see *AT THE CEILING*. The unit's
	MemoryMax, 512M, limits the whole service, in which a rollup can briefly take
	192M more; raise it too, with
	*systemctl edit cairn*, if you raise this.

*inline_frames* = no
	Whether inlined calls become frames of their own. That takes the DWARF of each
	binary that has some, and so more CPU time and memory.

*lines* = no
	Whether frames keep their source files and lines, which *cairn query* then writes
	to pprof and the page. That takes DWARF too, except in Go, and makes the history
	larger. For *go build -pgo*, set this and *inline_frames*. A script's functions
	keep their files without it, but not their lines.

*runtimes* = yes
	Whether the functions of Python, Java and JavaScript are read from their processes, and shown;
	see PYTHON, JAVA and JAVASCRIPT in *cairn*(1). With no, the service reads no process's heap.

*waits* = no
	Whether time spent waiting is recorded too, for *cairn query --mode*. That adds
	work to every context switch of the host, and makes the history larger. Waits
	shorter than 1/*rate* are sampled. A wait is stored whole, in the second in which
	it ends, so one that never ends is not seen; use *cairn record* for a deadlock.

*min_wait*
	Leaves out waits shorter than this, such as 50ms.

# AT THE CEILING

Every sample keeps its process, cgroup and time, or counts as lost, so the totals of
a query stay true. When memory runs out, the worker gives up these, in this order,
and *cairn status* counts each:

. Its caches. Binaries, their DWARF and what it knows of JVMs are read again when they are needed.
. Inlined calls and lines, of a binary whose DWARF does not fit, or of a few
  seconds of samples that are too large with them.
. Mappings, first those that no sample has met in the processes that have the most.
. JIT names.
. Stacks: those in a binary whose tables do not fit, the callers in the processes
  that filled the profile, and at last every frame.
. Samples.

Mappings, JIT names and stacks also have a quarter of the ceiling each as their own
limit, so that one process cannot take the others' room. All JVMs together have an eighth. A stack that has lost
frames begins with [incomplete: cairn reached its memory ceiling].

The processes that filled the profile lose their callers from half of that quarter on.

*cairn record* does the same under *ulimit -d*, but keeps all callers up to the quarter.

# EXAMPLE

```
rate = 49
exclude_cgroups = /user.slice, /system.slice/vault.service
max_age = 30d
max_size = 5G
```

# SEE ALSO

*cairn*(1)
