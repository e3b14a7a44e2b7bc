#include <string.h>

#include "base/scoped.h"
#include "runtimes/hotspot/names.h"
#include "tests/unit/support/unit.h"

struct name_case {
	const char *name;
	const char *given;
	const char *shown; /* NULL if it stays as it is. */
};

static const struct name_case classes[] = {
	{ "packages", "java/util/Map$Entry", "java.util.Map$Entry" },
	{ "a lambda of JDK 8", "a/B$$Lambda$12", "a.B$$Lambda" },
	{ "a lambda of JDK 17", "a/B$$Lambda$7+0x00007f3c1c000a00", "a.B$$Lambda" },
	{ "a lambda of JDK 21", "a/B$$Lambda+0x000076ab0c000a00", "a.B$$Lambda" },
	{ "a lambda in the JDK's archive", "a/B$$Lambda+0x800000028", "a.B$$Lambda" },
	{ "a lambda in an anonymous class", "a/B$1$$Lambda$3", "a.B$1$$Lambda" },
	{ "a hidden class", "java/lang/invoke/LambdaForm$MH+0x0000000800c01000",
	  "java.lang.invoke.LambdaForm$MH" },
	{ "a proxy of JDK 8", "com/sun/proxy/$Proxy42", "com.sun.proxy.$Proxy" },
	{ "a proxy of JDK 11", "com/sun/proxy/jdk/proxy1/$Proxy0",
	  "com.sun.proxy.jdk.proxy.$Proxy" },
	{ "a proxy of JDK 17", "jdk/proxy2/$Proxy17", "jdk.proxy.$Proxy" },
	{ "a proxy in no package", "$Proxy3", "$Proxy" },
	{ "a method handle's proxy", "jdk/MHProxy1/Runnable+0x00007f3c1c000a00",
	  "jdk.MHProxy.Runnable" },
	{ "an accessor of JDK 8", "sun/reflect/GeneratedMethodAccessor105",
	  "sun.reflect.GeneratedMethodAccessor" },
	{ "a constructor's accessor", "jdk/internal/reflect/GeneratedConstructorAccessor2",
	  "jdk.internal.reflect.GeneratedConstructorAccessor" },
	{ "serialization's accessor", "sun/reflect/GeneratedSerializationConstructorAccessor9",
	  "sun.reflect.GeneratedSerializationConstructorAccessor" },

	{ "a user's numbered proxy", "Proxy2", NULL },
	{ "a number within a name", "a/$Proxy1x", "a.$Proxy1x" },
	{ "a user's inner class", "Net$Proxy2", NULL },
	{ "a user's package", "myjdk/proxy2/A", "myjdk.proxy2.A" },
	{ "a user's accessor", "a/GeneratedMethodAccessor1", "a.GeneratedMethodAccessor1" },
	{ "an anonymous class", "Cart$12", NULL },
	{ "no address", "C++0x", NULL },
	{ "too short for an address", "A+0x1f", NULL },
	{ "more after an address", "A+0x00007f3c1c000a00$B", NULL },
	{ "a lambda with no number", "A$$Lambda$", NULL },
	{ "nothing", "", NULL },
};

#define HIGH "\xed\xa0\xb5"
#define LOW "\xed\xbb\xbc"

static const struct name_case texts[] = {
	{ "two and three bytes", "größe€", NULL },
	{ "a pair", "a" HIGH LOW "z", "a\U0001d6fcz" },
	{ "the first and the last pair", "\xed\xa0\x80\xed\xb0\x80\xed\xaf\xbf\xed\xbf\xbf",
	  "\U00010000\U0010ffff" },
	{ "a half before a pair", HIGH HIGH LOW, HIGH "\U0001d6fc" },
	{ "halves in the wrong order", LOW HIGH, NULL },
	{ "a pair cut short", HIGH "\xed\xbb", NULL },
	{ "a half cut short", "\xed", NULL },
	{ "Hangul, with the same first byte", "\ud55c\ud55c", NULL },
};

static void check(const struct name_case *want, void (*rewrite)(char *))
{
	SCOPED(heap) char *text = strdup(want->given);

	rewrite(text);
	assert_string_equal(text, want->shown ?: want->given);
}

static void check_class(void **state)
{
	check(*state, java_class_name_make_lasting);
}

static void check_text(void **state)
{
	check(*state, java_text_to_utf8);
}

int main(void)
{
	return RUN_TABLE(classes, check_class) + RUN_TABLE(texts, check_text);
}
