#include "base/clock.h"
#include "base/scoped.h"
#include "symbolizer/demangle.h"
#include "tests/unit/support/unit.h"

static const struct symbol_case {
	const char *name;
	const char *symbol;
	const char *readable;
} symbols[] = {
	{ "empty", "", "" },
	{ "C", "main", "main" },
	{ "C that could be a type's code", "i", "i" },
	{ "C clone", "parse.part.0", "parse.part.0" },
	{ "default version", "memcpy@@GLIBC_2.14", "memcpy" },
	{ "C++ with a version", "_ZNSo5flushEv@GLIBCXX_3.4", "std::ostream::flush" },
	{ "const method", "_ZNK3app4List4sizeEv", "app::List::size" },
	{ "template has no return type", "_Z3maxIiET_S0_S0_", "max<int>" },
	{ "operator", "_ZN1AclEi", "A::operator()" },
	{ "anonymous namespace", "_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f" },
	{ "cold part", "_ZN1A1fEv.cold", "A::f" },
	{ "link-time suffix", "helper.llvm.1234", "helper" },
	{ "broken C++", "_ZN3app", "_ZN3app" },
	{ "requires clause", "_Z13with_requiresIiQsr3stdE8integralIT_EEvS0_",
	  "with_requires<int>" },
	{ "concept", "_Z12with_conceptITkSt8integraliEvT_.cold", "with_concept<int>" },
	{ "explicit object", "_ZNH1S9with_thisERS_i", "S::with_this" },
	{ "constrained method", "_ZN3app3BoxIiE3getITkSt8integrallEEPFviET_",
	  "app::Box<int>::get<long>" },
	{ "typed template argument", "_Z1fIiTnNSt9enable_ifILb1EiE4typeELi0EEvT_", "f<int, 0>" },
	{ "C++20 cut short", "_Z12with_conceptITkSt8integ", "_Z12with_conceptITkSt8integ" },
	{ "D", "_D1m__T1STiZQf3getMxFNaNbNiNfiZi", "m.S!(int).S.get" },
	{ "D nested", "_D1m__T1STiZQf3getMxFiZ5innerMFNaNbNiNfiZi",
	  "m.S!(int).S.get(int) const.inner" },
	{ "D with return scope", "_D3std5range10primitives__T4backTkZQiFNaNbNcNdNiNfNkMANgkZNgk",
	  "std.range.primitives.back!(uint).back" },
	{ "D's main", "_Dmain", "D main" },
	{ "C that begins like D", "_Dump", "_Dump" },
	{ "C that could be Ada", "bpf_object__open", "bpf_object__open" },
	{ "Rust legacy", "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
	{ "Rust legacy escapes",
	  "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.77",
	  "app::main::{{closure}}" },
	{ "Rust v0", "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
	{ "Rust v0 generics", "_RINvCs1234_7mycrate3sumjE", "mycrate::sum::<usize>" },
	{ "Rust v0 with an empty name", "_RNvCs_01f", "::f" },
	{ "Rust v0 that refers to itself", "_RNvB_1a", "_RNvB_1a" },
	{ "Rust v0 cut short", "_RNvNtCs1234_7mycrate3foo3b", "_RNvNtCs1234_7mycrate3foo3b" },
};

static void check_symbol(void **state)
{
	const struct symbol_case *want = *state;
	char name[NAME_SIZE];

	demangle(want->symbol, name);
	assert_string_equal(name, want->readable);
}

static void assert_bounded(const char *symbol, const char *start, const char *end)
{
	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char name[NAME_SIZE];

	demangle(symbol, name);
	assert_in_range(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns, 0, 500 * NS_PER_MS);
	assert_in_range(strlen(name), strlen(start) + strlen(end), NAME_SIZE - 1);
	assert_string_equal(name + strlen(name) - strlen(end), end);
	name[strlen(start)] = '\0';
	assert_string_equal(name, start);
}

static const struct long_case {
	const char *name;
	const char *prefix, *piece, *suffix; /* The piece comes 3000 times. */
	const char *start, *end;
} long_symbols[] = {
	{ "long C name", "", "abc", "", "abcabc", "..." },
	{ "many parameters", "_ZN3app3runE", "Pi", "", "app::", "run" },
	{ "many template arguments", "_ZN3app3runI", "Pi", "EEvv", "app::run", "<...>" },
	{ "deep C++ nesting", "_Z1fI", "P", "iEvv", "f", "<...>" },
	{ "deep C++20 nesting", "_Z1fITk1C", "P", "iEvv", "f", "<...>" },
	{ "deep D nesting", "_D1f", "P", "i", "f", "" },
	{ "many Rust arguments", "_RNvINtC1a1S", "u", "E3run", "a::S::<...>", "::run" },
	{ "deep Rust nesting", "_RINvC1a1f", "R", "uE", "_RINvC1a1f", "..." },
};

static void check_long_symbol(void **state)
{
	const struct long_case *want = *state;
	SCOPED(heap) char *symbol = repeat_text(want->prefix, want->piece, 3000, want->suffix);

	assert_bounded(symbol, want->start, want->end);
}

static const struct symbol_case methods[] = {
	{ "method of a long class", "3get", "A<...>::get" },
	{ "less than", "lt", "A<...>::operator<" },
	{ "shift, with its own arguments", "lsIiE", "A<...>::operator<< <...>" },
	{ "greater or equal", "ge", "A<...>::operator>=" },
	{ "arrow", "pt", "A<...>::operator->" },
};

static void check_method(void **state)
{
	const struct symbol_case *want = *state;
	SCOPED(heap) char *scope = repeat_text("_ZN1AI", "Sa", 200, "E");
	SCOPED(heap) char *symbol = repeat_text(scope, want->symbol, 1, "Ev");
	char name[NAME_SIZE];

	demangle(symbol, name);
	assert_string_equal(name, want->readable);
}

/* Each argument is a pair of the one before, so there are billions of names in all. */
static void assert_doubling_is_bounded(const char *head, const char *ids, const char *start,
				       const char *end)
{
	char symbol[512];

	snprintf(symbol, sizeof(symbol), "%s", head);
	for (const char *id = ids; *id; id++)
		snprintf(strchr(symbol, '\0'), 16, "S%c_IS%c_S%c_E", ids[0] - 1, *id, *id);
	snprintf(strchr(symbol, '\0'), 16, "EEvv");
	assert_bounded(symbol, start, end);
}

static void a_name_that_doubles_is_cut(void **state)
{
	assert_doubling_is_bounded("_Z1fI1PIiiE", "123456789ABCDEFGHIJKLMNOPQRSTUVWX",
				   "f<P<int, int>, P<P<int, int>, P<int, int> >", "...");
}

/* libiberty searches the whole of a pack before it prints any of it. */
static void a_pack_that_doubles_stays_mangled(void **state)
{
	assert_doubling_is_bounded("_Z1fIDp1QI1PIiiE", "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", "_Z1f",
				   "vv");
}

/* Only LLVM's demangler reads the concept. It builds the whole name in memory. */
static void a_cxx20_name_that_doubles_stays_mangled(void **state)
{
	assert_doubling_is_bounded("_Z1fITk1C1PIiiE", "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", "_Z1f",
				   "vv");
}

static void countless_unprinted_lifetimes_end(void **state)
{
	assert_bounded("_RNvC1a1fINvC1b1cFGzzzzzzzzzz_EuE", "_RNv", "EuE");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_that_doubles_is_cut),
		cmocka_unit_test(a_pack_that_doubles_stays_mangled),
		cmocka_unit_test(a_cxx20_name_that_doubles_stays_mangled),
		cmocka_unit_test(countless_unprinted_lifetimes_end),
	};
	return RUN_TABLE(symbols, check_symbol) + RUN_TABLE(long_symbols, check_long_symbol) +
	       RUN_TABLE(methods, check_method) + RUN_TESTS(tests);
}
