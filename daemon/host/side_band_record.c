#include "daemon/host/side_band_record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

enum {
	MAX_REPORTED_BUILD_ID = 20
};

static void read_identity(struct cursor *cur, uint16_t misc, struct file_identity *identity)
{
	if (!(misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		uint32_t major = cursor_le32(cur);

		identity->device = makedev(major, cursor_le32(cur));
		identity->inode = cursor_le64(cur);
		identity->generation = cursor_le64(cur);
		return;
	}

	uint8_t size = cursor_le32(cur) & 0xff;
	const uint8_t *bytes = cursor_bytes(cur, MAX_REPORTED_BUILD_ID);
	if (!bytes || size > MAX_REPORTED_BUILD_ID) {
		cur->failed = true;
		return;
	}
	identity->build_id.size = size;
	memcpy(identity->build_id.bytes, bytes, size);
}

static bool read_mapping(struct cursor *cur, uint16_t misc, struct mapping_report *mapping)
{
	mapping->start = cursor_le64(cur);
	mapping->end = mapping->start + cursor_le64(cur);
	mapping->file_offset = cursor_le64(cur);
	read_identity(cur, misc, &mapping->identity);
	cursor_bytes(cur, 8); /* Protection and flags. Only executable mappings are reported. */
	mapping->is_executable = true;
	mapping->path = cursor_string(cur);
	return mapping->start < mapping->end;
}

static bool read_kernel_code(struct cursor *cur, struct mapping_report *code)
{
	code->start = cursor_le64(cur);
	code->end = code->start + cursor_le32(cur);
	cursor_le16(cur); /* Its type. */
	uint16_t flags = cursor_le16(cur);
	code->path = cursor_string(cur);
	return !(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) && code->start < code->end;
}

static bool read_body(struct cursor *cur, uint32_t type, uint16_t misc,
		      struct side_band_record *out)
{
	switch (type) {
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
		out->kind = type == PERF_RECORD_COMM ? SIDE_BAND_EXEC : SIDE_BAND_MAPPING;
		out->pid = cursor_le32(cur);
		out->tid = cursor_le32(cur);
		return type == PERF_RECORD_COMM ? misc & PERF_RECORD_MISC_COMM_EXEC :
						  read_mapping(cur, misc, &out->mapping);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->kind = type == PERF_RECORD_FORK ? SIDE_BAND_FORK : SIDE_BAND_EXIT;
		out->pid = cursor_le32(cur);
		out->parent_pid = cursor_le32(cur);
		out->tid = cursor_le32(cur);
		out->parent_tid = cursor_le32(cur);
		return true;
	case PERF_RECORD_KSYMBOL:
		out->kind = SIDE_BAND_KERNEL_CODE;
		return read_kernel_code(cur, &out->mapping);
	case PERF_RECORD_LOST:
		out->kind = SIDE_BAND_LOST;
		cursor_le64(cur); /* The event's ID. */
		out->lost = cursor_le64(cur);
		return true;
	case PERF_RECORD_THROTTLE:
		out->kind = SIDE_BAND_THROTTLE;
		return true;
	default:
		return false;
	}
}

bool side_band_record_parse(const void *bytes, size_t size, bool asked_for_build_ids,
			    struct side_band_record *out)
{
	struct cursor cur = cursor_over(bytes, size);
	uint32_t type = cursor_le32(&cur);
	uint16_t misc = cursor_le16(&cur);
	uint16_t stated_size = cursor_le16(&cur);
	struct cursor body = cursor_take(&cur, cursor_remaining(&cur) - sizeof(uint64_t));
	struct side_band_record record = { .time_ns = cursor_le64(&cur), .mapping.path = "" };

	/* The kernel may have set this bit for another listener. */
	if (!asked_for_build_ids)
		misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	if (cur.failed || stated_size != size || !read_body(&body, type, misc, &record) ||
	    body.failed)
		return false;
	/* With several listeners the kernel makes these too long. The time follows the name. */
	if (type == PERF_RECORD_KSYMBOL) {
		cursor_bytes(&body, -body.offset % sizeof(uint64_t));
		if (cursor_remaining(&body))
			record.time_ns = cursor_le64(&body);
	}
	*out = record;
	return true;
}
