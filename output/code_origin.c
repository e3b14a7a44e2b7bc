#include "output/code_origin.h"

#include <fnmatch.h>

#include "output/language_view.h"

/* Each list holds patterns for fnmatch, with a blank after each. */

#define STANDARD_BINARIES \
	"libc.so* libc-* libpthread* librt* libm.so* libdl* ld-* libstdc++* libc++* libgcc_s* "
#define SYSTEM_LIBRARY_PATHS "/usr/lib*.so* /lib*.so* "
#define SYSTEM_SOURCE_PATHS "/usr/include/* /usr/lib/gcc/* /rustc/* */.cargo/registry/* "

/* Folded text has only names. And a static program or a template puts these in its own binary. */
#define C_LIBRARY_NAMES                                                                           \
	"__* _start _IO_* _int_* pthread_* lll_* futex_* do_futex_wait sem_* start_thread clone " \
	"clone3 syscall read readv pread pread64 write writev pwrite pwrite64 new_do_write "      \
	"open open64 openat close fsync fdatasync ioctl fcntl flock poll ppoll select pselect "   \
	"epoll_wait epoll_pwait* accept accept4 connect recv recvfrom recvmsg send sendto "       \
	"sendmsg sleep usleep nanosleep clock_nanosleep pause sigsuspend sigwait* sigtimedwait "  \
	"wait wait4 waitid waitpid semop semtimedop sched_yield fread fwrite fgets fflush "       \
	"malloc free \\[libc.so* \\[libpthread* \\[ld-* "
#define CXX_AND_RUST_NAMES                                                                        \
	"operator?new operator?delete \\[libstdc++* \\[libc++* std::* <std::* <&std::* <core::* " \
	"<alloc::* core::ops::* core::ptr::* core::result::* core::option::* core::iter::* "      \
	"core::fmt::* alloc::alloc::* alloc::boxed::* alloc::raw_vec::* alloc::sync::* alloc::vec::* "
#define GO_NAMES                                                                               \
	"archive/* bufio.* bytes.* compress/* context.* crypto/* database/* encoding/* fmt.* " \
	"html/* image/* internal/* io[./]* log[./]* mime/* net[./]* os[./]* path/* reflect.* " \
	"runtime[./]* strings.* sync[./]* syscall.* text/* time.* vendor/* golang.org/x/sys/* "
#define ALLOCATOR_BINARIES "libjemalloc* libtcmalloc* libmimalloc* "
#define ALLOCATOR_NAMES                                                                              \
	"je_* _rjem_* os_pages_map pages_map tc_* TCMalloc* tcmalloc::* mi_* _mi_* \\[libjemalloc* " \
	"\\[libtcmalloc* \\[libmimalloc* malloc free sysmalloc* new_heap alloc_new_heap "
#define ALLOCATING_NAMES                                                                            \
	"calloc realloc reallocarray posix_memalign aligned_alloc memalign valloc pvalloc mallocx " \
	"rallocx mmap mmap64 mremap strdup strndup operator?new* exchange_malloc "
#define STANDARD_NAMES ALLOCATING_NAMES C_LIBRARY_NAMES CXX_AND_RUST_NAMES GO_NAMES
#define LIBRARY_NAMES "boost::* \\[*.so* "

#define STANDARD_SCRIPT_NAMES                                                               \
	"java.* javax.* jdk.* sun.* \\[* *(node:*) *(<frozen* *(threading.py) *(queue.py) " \
	"*(selectors.py) *(socket.py) *(ssl.py) *(subprocess.py) *(base_events.py) "

enum {
	PATTERN_SIZE = 32
};

static bool matches_any(const char *patterns, const char *text)
{
	for (const char *end; (end = strchr(patterns, ' ')); patterns = end + 1) {
		char pattern[PATTERN_SIZE];

		/* Most patterns fail at their first letter. */
		if (patterns[0] != text[0] && patterns[0] != '*' && patterns[0] != '\\')
			continue;
		*(char *)mempcpy(pattern, patterns, end - patterns) = '\0';
		if (fnmatch(pattern, text, 0) == 0)
			return true;
	}
	return false;
}

static enum code_origin origin_of_script(const char *name, const char *file)
{
	bool is_in_python = strstr(file, "/lib/python") || strstr(file, "/lib64/python");

	/* The packages that a user installs are in the standard library's folder. */
	if (is_in_python)
		return strstr(file, "-packages/") ? ORIGIN_OWN_SCRIPT : ORIGIN_STANDARD_SCRIPT;
	if (matches_any("node:* ", file) ||
	    (file[0] != '/' && matches_any(STANDARD_SCRIPT_NAMES, name)))
		return ORIGIN_STANDARD_SCRIPT;
	return ORIGIN_OWN_SCRIPT;
}

bool code_is_of_allocator(const struct profile *profile, const struct profile_frame *frame,
			  uint32_t binary)
{
	return matches_any(ALLOCATOR_BINARIES, basename(profile_string(profile, binary))) ||
	       matches_any(ALLOCATOR_NAMES, profile_string(profile, frame->name));
}

enum code_origin code_origin_of(const struct profile *profile, const struct profile_frame *frame,
				uint32_t binary)
{
	const char *name = profile_string(profile, frame->name);
	const char *file = profile_string(profile, frame->file);
	const char *path = profile_string(profile, binary);

	if (frame->kind == FRAME_MARK)
		return ORIGIN_NONE;
	if (frame->kind == FRAME_KERNEL)
		return ORIGIN_KERNEL;
	if (frame->kind == FRAME_JIT && strcmp(name, UNNAMED_JIT_NAME) == 0)
		return ORIGIN_LIBRARY;
	if (frame->kind == FRAME_JIT || frame_is_language(frame->kind))
		return origin_of_script(name, file);
	if (matches_any(STANDARD_BINARIES, basename(path)) || matches_any(STANDARD_NAMES, name) ||
	    code_is_of_allocator(profile, frame, binary))
		return ORIGIN_STANDARD;
	if (matches_any(SYSTEM_LIBRARY_PATHS, path) || matches_any(SYSTEM_SOURCE_PATHS, file) ||
	    matches_any(LIBRARY_NAMES, name))
		return ORIGIN_LIBRARY;
	return ORIGIN_OWN;
}
