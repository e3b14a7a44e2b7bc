#include "daemon/pipeline/named_runtimes.h"

#include <fnmatch.h>
#include <string.h>

#include "base/array.h"

static const struct named_runtime runtimes[] = {
	{ "?(lib)node?(js|.so*)", "Node.js", "run node with",
	  .options = { { FLAG_NODE_MAP, "--perf-basic-prof" },
		       { FLAG_NODE_INTERPRETED_FRAMES, "--interpreted-frames-native-stack" } },
	  .names = { .flag = FLAG_NODE_MAP } },
	{ "libjvm.so", "Java", "run java with",
	  .options = { { FLAG_JVM_FRAME_POINTERS, "-XX:+PreserveFramePointer" },
		       { FLAG_JVM_DIAGNOSTICS, "-XX:+UnlockDiagnosticVMOptions" },
		       { FLAG_JVM_MAP, "-XX:+DumpPerfMapAtExit" } },
	  .names = { FLAG_JVM_MAP, BYTE_PATTERN("DumpPerfMapAtExit"), "HotSpot of JDK 16" },
	  .stacks = { FLAG_JVM_FRAME_POINTERS, BYTE_PATTERN("PreserveFramePointer"),
		      "HotSpot of JDK 8u60" } },
	/*
	 * The bytes are "DOTNET_" in UTF-16. Before .NET 6, the names of its variables could only
	 * begin with COMPlus_.
	 */
	{ "libcoreclr.so", ".NET", "set",
	  .options = { { FLAG_DOTNET_MAP, "DOTNET_PerfMapEnabled=1" } },
	  .names = { FLAG_DOTNET_MAP, BYTE_PATTERN("\0\0D\0O\0T\0N\0E\0T\0_\0\0\0"), ".NET 6" },
	  .older_option = { FLAG_COMPLUS_MAP, "COMPlus_PerfMapEnabled=1" } },
	/*
	 * No string shows that the JIT keeps frame pointers, so look for an unrelated atom that
	 * came in the same release.
	 */
	{ "beam.smp", "Erlang", "run erl with", .options = { { FLAG_ERLANG_MAP, "+JPperf true" } },
	  .names = { FLAG_ERLANG_MAP, BYTE_PATTERN("JPperf"), "OTP 24" },
	  .stacks = { FLAG_ERLANG_MAP, BYTE_PATTERN("debug_hash_fixed_number_of_locks"),
		      "OTP 25" } },
	{ "wasmtime", "Wasmtime", "run wasmtime with",
	  .options = { { FLAG_WASMTIME_MAP, "--profile=perfmap" } },
	  .names = { FLAG_WASMTIME_MAP, BYTE_PATTERN("perfmap"), "Wasmtime 8" } },
	{ "?(lib)python*([0-9.])?([dt])?(.so*)", "Python", "run it with",
	  .options = { { FLAG_PYTHON_MAP,
			 "-X perf, or with PYTHONPERFSUPPORT=1 in its environment" } },
	  .names = { FLAG_PYTHON_MAP, BYTE_PATTERN("py::%s:%s"), "Python 3.12" },
	  .is_interpreter = true, .names_interpreted_code = true },
	{ "?(lib)ruby*([-0-9.])?(.so*)", "Ruby", "run ruby with",
	  .options = { { FLAG_RUBY_MAP, "--yjit-perf" } },
	  .names = { FLAG_RUBY_MAP, BYTE_PATTERN("--yjit-perf"), "Ruby 3.3" },
	  .stacks = { FLAG_RUBY_MAP, BYTE_PATTERN("--yjit-perf"), "Ruby 3.3" },
	  .is_interpreter = true },
	/*
	 * The JIT is in another file, so look for the name of a class that came in the same
	 * release.
	 */
	{ "?(lib)php?(-fpm)*([0-9.])?(.so*)", "PHP", "if it is opcache's code and not PCRE's, set",
	  .options = { { FLAG_PHP_MAP, "opcache.jit_debug=0x10" } },
	  .names = { FLAG_PHP_MAP, BYTE_PATTERN("UnhandledMatchError"), "PHP 8" },
	  .is_interpreter = true },
	{ "?(lib)perl*([0-9.])?(.so*)", "Perl", .is_interpreter = true },
	{ "?(lib)lua*([0-9.])?(.so*)", "Lua", .is_interpreter = true },
};

const struct named_runtime *runtime_of_path(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
		if (fnmatch(runtimes[i].file_pattern, basename(path), FNM_EXTMATCH) == 0)
			return &runtimes[i];
	return NULL;
}

static enum presence find_feature(const struct elf_file *file,
				  const struct runtime_feature *feature)
{
	return feature->sign.size ? section_search(file, ".rodata", &feature->sign, 1) :
				    PRESENCE_FOUND;
}

struct runtime_version runtime_read_version(const struct named_runtime *runtime,
					    const struct elf_file *file)
{
	return (struct runtime_version){ .names = find_feature(file, &runtime->names),
					 .stacks = find_feature(file, &runtime->stacks) };
}
