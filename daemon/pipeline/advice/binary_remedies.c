#include "daemon/pipeline/advice/binary_remedies.h"

#include <fnmatch.h>

#include "base/array.h"
#include "base/prefix.h"
#include "binary/frame_section.h"
#include "daemon/pipeline/advice/toolchains.h"

#define PLAIN_PATH "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/+-._"
#define NO_DEBUG_PACKAGE "was built with no debug package; ask its maker"

enum {
	MAX_START_UP_FUNCTIONS = 8 /* The C library's objects and the linker's stubs. */
};

/* Each manager's debug packages are named after the package. RPM's tools find them instead. */
static const char *const suffixes[] = {
	[MANAGER_DPKG] = "-dbgsym",
	[MANAGER_APK] = "-dbg",
	[MANAGER_PACMAN] = "-debug",
};

static const struct distribution {
	const char *id;
	const char *server; /* Of debuginfod. */
	const char *archive; /* That has its debug packages, and is not in use by default. */
} distributions[] = {
	{ "debian", "https://debuginfod.debian.net", "the archive debian-debug" },
	{ "ubuntu", "https://debuginfod.ubuntu.com", "the archive ddebs.ubuntu.com" },
	{ "arch", "https://debuginfod.archlinux.org",
	  "the repositories core-debug and extra-debug" },
	{ "fedora", "https://debuginfod.fedoraproject.org", NULL },
	{ "centos", "https://debuginfod.centos.org", NULL },
	{ "opensuse-tumbleweed", "https://debuginfod.opensuse.org", NULL },
};

/* These have no -dbgsym, but a debug package in the main archive. */
static const struct {
	const char *pattern;
	const char *start;
	const char *before_version; /* If the debug package's name has the version that follows. */
	const char *end;
} dpkg_exceptions[] = {
	{ "@(libc6|libc-bin)", "libc6", NULL, "-dbg" },
	{ "@(perl|perl-base|libperl5.*)", "perl", NULL, "-debug" },
	{ "?(lib)python3.[0-9]*", "python", "python", "-dbg" },
	{ "openjdk-[0-9]*", "openjdk-", "openjdk-", "-dbg" },
	{ "liblua5.[134]-0", "liblua", "liblua", "-0-dbg" },
	{ "@(libkrb5-3|libk5crypto3|libkrb5support0|libgssapi-krb5-2)", "libkrb5", NULL, "-dbg" },
	{ "libnl-?(*-)3-200", "libnl-3-200", NULL, "-dbg" },
	{ "@(libdb5.3|libpcre3|libxdmcp6|libxxf86vm1|valgrind|vsftpd)", NULL, NULL, "-dbg" },
	{ "@(librados2|librbd1|radosgw|ceph-@(base|common|mds|mgr|mon|osd))", NULL, NULL, "-dbg" },
};

struct binary_facts binary_facts_in_headers(const struct binary *binary)
{
	return (struct binary_facts){
		.has_symbol_table = elf_file_section(binary->file, ".symtab"),
		.names_debug_file = elf_file_section(binary->file, ".gnu_debuglink"),
		.has_debug_file = binary->debug.main,
	};
}

struct binary_facts binary_facts_of(const struct binary *binary)
{
	struct binary_facts facts = binary_facts_in_headers(binary);
	uint64_t start;

	facts.language = language_of(binary->file);
	facts.has_unwind_tables =
		frame_section_start(binary->eh_frame, MAX_START_UP_FUNCTIONS, &start);
	return facts;
}

/* Newer RPM distributions put the source package's name in each binary, in a note of JSON. */
static void read_package_note(const struct elf_file *file, struct package *package)
{
	static const char key[] = "\"name\":\"";
	const Elf64_Shdr *section = elf_file_section(file, ".note.package");
	char note[512] = "";

	if (!section)
		return;

	size_t size = elf_file_read(file, section->sh_offset, note,
				    section->sh_size < sizeof(note) ? section->sh_size :
								      sizeof(note) - 1);
	const char *name = memmem(note, size, key, strlen(key));
	if (name)
		package_copy_name(package->name, sizeof(package->name), name + strlen(key));
}

void binary_facts_find_package(struct binary_facts *facts, const struct elf_file *file,
			       const char *path, const struct package_search *search)
{
	facts->package = package_find(search, path);
	if (facts->package.manager == MANAGER_RPM)
		read_package_note(file, &facts->package);
}

/* Another root that has a file of the same size and time there is as good, such as a twin's. */
static bool root_has_file(const struct package_search *search, const struct elf_file *file,
			  const char *path)
{
	struct file_request request = { .kind = FILE_MAPPED,
					.task = search->task,
					.route = search->route,
					.identity = { .build_id = file->build_id,
						      .device = file->status.st_dev,
						      .inode = file->status.st_ino },
					.path = path };
	SCOPED(fd) int fd = target_open(search->access, &request);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_size == file->status.st_size &&
	       status.st_mtime == file->status.st_mtime;
}

void binary_facts_find_package_of_mapped(struct binary_facts *facts, const struct elf_file *file,
					 const char *path, struct package_search search)
{
	facts->package.is_unowned = !package_may_hold(path);
	for (search.route = 0; !facts->package.is_unowned && search.route < ROUTE_COUNT;
	     search.route++) {
		if (!route_is_by_path(search.route) || !root_has_file(&search, file, path))
			continue;
		binary_facts_find_package(facts, file, path, &search);
		/* If the process exited meanwhile, its root only seemed to have no such package. */
		if (facts->package.name[0] || root_has_file(&search, file, path))
			return;
		facts->package = (struct package){ 0 };
	}
}

static bool add_dpkg_exception(const char *name, struct remedy_text *out)
{
	for (size_t i = 0; i < ARRAY_LEN(dpkg_exceptions); i++) {
		const char *before = dpkg_exceptions[i].before_version;

		if (fnmatch(dpkg_exceptions[i].pattern, name, FNM_EXTMATCH) != 0)
			continue;

		const char *version = before ? strstr(name, before) + strlen(before) : "";
		remedy_add(out, "%s%.*s%s", dpkg_exceptions[i].start ?: name,
			   (int)strspn(version, "0123456789."), version, dpkg_exceptions[i].end);
		return true;
	}
	return false;
}

static void add_debug_package(const struct package *package, const char *archive,
			      struct remedy_text *out)
{
	const char *architecture = strchrnul(package->name, ':');
	char name[sizeof(package->name)];

	snprintf(name, sizeof(name), "%.*s", (int)(architecture - package->name), package->name);
	remedy_add(out, "install ");

	bool is_in_main_archive = package->manager == MANAGER_DPKG && add_dpkg_exception(name, out);
	if (!is_in_main_archive)
		remedy_add(out, "%s%s", name, suffixes[package->manager]);
	/* apt takes the system's own architecture by default. */
	if (strcmp(architecture, ":amd64") != 0 && strcmp(architecture, ":arm64") != 0)
		remedy_add(out, "%s", architecture);
	if (archive && !is_in_main_archive)
		remedy_add(out, " (the distribution's are in %s)", archive);
}

static void add_rpm_command(const struct package *package, const char *path,
			    struct remedy_text *out)
{
	/* The user may paste this into a shell, and a target chose the path. */
	const char *file = path[strspn(path, PLAIN_PATH)] ? "FILE" : path;

	if (strstr(package->distribution, "suse") || after_prefix(package->distribution, "sle"))
		remedy_add(out, "run zypper install $(rpm -qf --qf %%{NAME} %.200s)-debuginfo",
			   file);
	else if (package->name[0])
		remedy_add(out, "for the package %s, run dnf debuginfo-install $(rpm -qf %.200s)",
			   package->name, file);
	else
		remedy_add(out, "run dnf debuginfo-install $(rpm -qf %.200s)", file);
}

static void add_server(const char *server, const struct advice_setting *setting,
		       struct remedy_text *out)
{
	bool is_listed = strstr(getenv("DEBUGINFOD_URLS") ?: "", strstr(server, "//"));

	if (setting->command == ADVISING_DAEMON)
		remedy_add(out, ", or use cairn query --debuginfod with DEBUGINFOD_URLS=%s",
			   server);
	else if (setting->is_live)
		remedy_add(
			out,
			", or save a .pb.gz and use cairn report --debuginfod with DEBUGINFOD_URLS=%s",
			server);
	else if (setting->command == ADVISING_INSPECTION || (setting->downloads && is_listed))
		return;
	else if (setting->downloads)
		remedy_add(out, ", or add %s to DEBUGINFOD_URLS", server);
	else if (is_listed)
		remedy_add(out, ", or add --debuginfod");
	else
		remedy_add(out, ", or add --debuginfod with DEBUGINFOD_URLS=%s", server);
}

bool remedy_by_package(const struct binary_facts *facts, const char *path,
		       const struct advice_setting *setting, struct remedy_text *out)
{
	const struct package *package = &facts->package;
	struct distribution distribution = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(distributions); i++)
		if (strcmp(distributions[i].id, package->distribution) == 0)
			distribution = distributions[i];
	if (package->is_unowned || facts->has_debug_file)
		return false;
	if (package->name[0] && !facts->names_debug_file) {
		remedy_add(out, "its package, %.*s, " NO_DEBUG_PACKAGE,
			   (int)strcspn(package->name, ":"), package->name);
		return true;
	}
	if (package->is_in_container)
		remedy_add(out, "in its container, ");
	if (package->manager == MANAGER_RPM)
		add_rpm_command(package, path, out);
	else if (package->name[0])
		add_debug_package(package, distribution.archive, out);
	else
		remedy_add(out, "install its debug symbols, if it is from a package that has them");
	if (distribution.server)
		add_server(distribution.server, setting, out);
	return true;
}

void remedy_for_symbols(const struct binary_facts *facts, const char *path,
			const struct advice_setting *setting, struct remedy_text *out)
{
	bool may_add_directory =
		setting->command != ADVISING_DAEMON && !setting->has_debug_directory;

	if (strcmp(path, "vdso") == 0)
		remedy_add(out, "install the kernel's debug symbols");
	else if (remedy_by_package(facts, path, setting, out))
		return;
	else if (facts->language == LANGUAGE_HASKELL)
		remedy_add(out, "%s", toolchain_of(facts->language)->names);
	else if (facts->has_debug_file || facts->has_symbol_table)
		remedy_add(out, REMEDY_LEFT_OUT_OF_SYMBOLS);
	else
		remedy_add(out, "install its debug symbols in /usr/lib/debug%s, or %s",
			   may_add_directory ? " or a --debug-dir" : "",
			   toolchain_of(facts->language)->names);
}

bool remedy_awaits_debug_file(const char *remedy)
{
	return strcmp(remedy, REMEDY_LEFT_OUT_OF_SYMBOLS) != 0 &&
	       strcmp(remedy, toolchain_of(LANGUAGE_HASKELL)->names) != 0 &&
	       !strstr(remedy, NO_DEBUG_PACKAGE);
}

void remedy_for_unwind_data(const struct binary_facts *facts, struct remedy_text *out)
{
	const char *flag = toolchain_of(facts->language)->unwind_data;

	if (facts->language == LANGUAGE_HASKELL)
		remedy_add(
			out,
			"Haskell keeps its callers on the heap, where cairn does not look; no flag changes that");
	else if (!flag)
		remedy_add(
			out,
			"its compiler always writes it, so mend its C or assembly, which needs .cfi directives");
	else if (facts->has_unwind_tables)
		remedy_add(
			out,
			"its other code has it, so this is assembly, which needs .cfi directives, or a part that was compiled with %s",
			toolchain_of(facts->language)->without_unwind_data);
	else
		remedy_add(out, "%s; assembly needs .cfi directives", flag);
}
