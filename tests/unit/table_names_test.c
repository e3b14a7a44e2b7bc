#include "output/code_origin.h"
#include "output/table/short_name.h"
#include "tests/unit/support/unit.h"

#define LONG "a_type_whose_name_is_long_enough_to_push_the_functions_own_name_off_the_line"

static const struct short_case {
	const char *name;
	const char *label;
	const char *shown;
} short_cases[] = {
	{ "a short name keeps its arguments", "std::vector<int>::size", "std::vector<int>::size" },
	{ "nested arguments", "map<pair<" LONG ", int> >::find_[i]", "map<...>::find_[i]" },
	{ "operator<", "std::operator< <" LONG ">", "std::operator< <...>" },
	{ "operator<<", "box<" LONG ">::operator<<", "box<...>::operator<<" },
	{ "an arrow closes nothing", "call<fn() -> " LONG ">::run", "call<...>::run" },
	{ "Rust's trait", "<Vec<" LONG "> as Drop>::drop", "<Vec<...> as Drop>::drop" },
	{ "a name that was cut short", "map<" LONG ", ...", "map<" LONG ", ..." },
};

static void check_short_name(void **state)
{
	const struct short_case *want = *state;
	char buffer[CALL_LABEL_SIZE];

	assert_string_equal(short_name(want->label, buffer), want->shown);
}

static const struct origin_case {
	const char *name;
	enum frame_kind kind;
	const char *file;
	const char *binary;
	enum code_origin origin;
} origin_cases[] = {
	{ "ngx_epoll_process_events", FRAME_NATIVE, "", "/usr/sbin/nginx", ORIGIN_OWN },
	{ "reader", FRAME_NATIVE, "", "/opt/app/lib/libapp.so", ORIGIN_OWN },
	{ "main.serve", FRAME_NATIVE, "", "/srv/app", ORIGIN_OWN },
	{ "pqWait", FRAME_NATIVE, "", "/usr/lib64/libpq.so.5", ORIGIN_LIBRARY },
	{ "folly::Baton::wait", FRAME_INLINED, "/usr/include/folly/Baton.h", "/srv/app",
	  ORIGIN_LIBRARY },
	{ "[libssl.so.3+0x1a0]", FRAME_NATIVE, "", "", ORIGIN_LIBRARY },
	{ "gaih_inet", FRAME_NATIVE, "", "/lib/x86_64-linux-gnu/libc.so.6", ORIGIN_STANDARD },
	{ "read", FRAME_NATIVE, "", "/srv/static-app", ORIGIN_STANDARD },
	{ "std::thread::park", FRAME_INLINED, "", "/srv/app", ORIGIN_STANDARD },
	{ "os/exec.(*Cmd).Wait", FRAME_NATIVE, "", "/srv/app", ORIGIN_STANDARD },
	{ "core::Engine::run", FRAME_NATIVE, "", "/srv/app", ORIGIN_OWN },
	{ "runtime.futex", FRAME_NATIVE, "", "/srv/app", ORIGIN_STANDARD },
	{ "get (queue.py)", FRAME_LANGUAGE, "/usr/lib/python3.11/queue.py", "",
	  ORIGIN_STANDARD_SCRIPT },
	{ "get (queue.py)", FRAME_LANGUAGE, "/srv/app/queue.py", "", ORIGIN_OWN_SCRIPT },
	{ "get (queue.py)", FRAME_JIT, "", "", ORIGIN_STANDARD_SCRIPT },
	{ "run (a.py)", FRAME_LANGUAGE, "/v/lib/python3.11/site-packages/a.py", "",
	  ORIGIN_OWN_SCRIPT },
	{ "java.lang.Thread.sleep", FRAME_LANGUAGE, "Thread.java", "", ORIGIN_STANDARD_SCRIPT },
	{ "shop.Cart.total", FRAME_LANGUAGE, "Cart.java", "", ORIGIN_OWN_SCRIPT },
	{ "readSync (fs)", FRAME_LANGUAGE, "node:fs", "", ORIGIN_STANDARD_SCRIPT },
};

static void check_origin(void **state)
{
	const struct origin_case *want = *state;
	struct profile profile;

	profile_init(&profile);

	struct profile_frame frame = { .name = profile_add_string(&profile, want->name),
				       .file = profile_add_string(&profile, want->file),
				       .kind = want->kind };
	assert_int_equal(
		code_origin_of(&profile, &frame, profile_add_string(&profile, want->binary)),
		want->origin);
	profile_deinit(&profile);
}

int main(void)
{
	return RUN_TABLE(short_cases, check_short_name) + RUN_TABLE(origin_cases, check_origin);
}
