/* A stub is: perhaps bti c; adrp x16; ldr x17, [x16, #N]; up to two more; br x17. */
#include "symbolizer/plt_stub.h"

enum {
	LENGTH = 4,
	MAX_STUB_BYTES = 6 * LENGTH,
	ADRP_PAGE_BYTES = 4096, /* Whatever the size of the kernel's pages. */
};

static bool read_slot(const struct elf_file *file, uint64_t elf_vaddr, uint64_t *out)
{
	const uint64_t sign = 1 << 20;
	uint32_t adrp = elf_file_number_at(file, elf_vaddr, LENGTH);
	uint32_t load = elf_file_number_at(file, elf_vaddr + LENGTH, LENGTH);
	uint64_t pages = (((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3)) ^ sign) - sign;

	*out = (elf_vaddr / ADRP_PAGE_BYTES + pages) * ADRP_PAGE_BYTES +
	       (load >> 10 & 0xfff) * sizeof(uint64_t);
	return (adrp & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211;
}

bool aarch64_find_stub(const struct elf_file *file, uint64_t elf_vaddr, struct plt_stub *out)
{
	const uint32_t landing_pad = 0xd503245f, jump = 0xd61f0220;
	uint64_t last = elf_vaddr / LENGTH * LENGTH;

	*out = (struct plt_stub){ 0 };
	if (elf_file_number_at(file, last, LENGTH) == landing_pad)
		last += LENGTH;
	for (uint64_t at = last; last - at < MAX_STUB_BYTES; at -= LENGTH) {
		if (read_slot(file, at, &out->slot))
			return out->slot != 0;
		if (at != last && elf_file_number_at(file, at, LENGTH) == jump)
			break;
	}
	return false;
}
