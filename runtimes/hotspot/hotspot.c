#include "runtimes/hotspot/hotspot.h"

#include <fnmatch.h>
#include <stdio.h>

#include "binary/exports.h"

static const char *const export_names[HOTSPOT_EXPORT_COUNT] = {
	[HOTSPOT_FIELDS] = "gHotSpotVMStructs",
	[HOTSPOT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[HOTSPOT_FIELD_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
	[HOTSPOT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[HOTSPOT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[HOTSPOT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[HOTSPOT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[HOTSPOT_TYPES] = "gHotSpotVMTypes",
	[HOTSPOT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[HOTSPOT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[HOTSPOT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

static bool recognize(const struct elf_file *file, struct runtime_build *out)
{
	if (!export_find(file, export_names[HOTSPOT_FIELDS]).elf_vaddr)
		return false;

	/* The number of its version is in tables that are filled in only when it runs. */
	snprintf(out->version, sizeof(out->version), "(HotSpot)");
	for (size_t i = 0; i < HOTSPOT_EXPORT_COUNT; i++) {
		uint64_t elf_vaddr = export_find(file, export_names[i]).elf_vaddr;

		if (!elf_vaddr || elf_vaddr > UINT32_MAX)
			return true;
		out->recipe.hotspot.export_vaddrs[i] = elf_vaddr;
	}
	out->recipe.code_vaddr = export_find(file, "JNI_CreateJavaVM").elf_vaddr;
	out->recipe.hotspot.machine = file->machine;
	if (file->machine == EM_X86_64 || file->machine == EM_AARCH64)
		out->recipe.kind = RUNTIME_HOTSPOT;
	return true;
}

/* The functions that only lead from C or C++ to the stub that calls a Java method. */
static enum frame_role role_of(const char *symbol)
{
	static const char plumbing[] =
		"@(JavaCalls::*|os::os_exception_wrapper*|jni_invoke_*|jni_Call*Method*)";

	return fnmatch(plumbing, symbol, FNM_EXTMATCH) == 0 ? ROLE_PLUMBING : ROLE_NATIVE;
}

const struct runtime hotspot_runtime = {
	.kind = RUNTIME_HOTSPOT,
	.name = "Java",
	.known_versions = "8 to 25",
	.file_pattern = "libjvm.so",
	.recognize = recognize,
	.role_of = role_of,
};
