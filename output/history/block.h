/*
 * A block: a profile that stands alone, compressed and checksummed (docs/history-format.md).
 * Blocks may come from anywhere, so reading trusts nothing in one.
 */
#pragma once

#include "base/byte_buffer.h"
#include "output/profile.h"

enum {
	BLOCK_HEADER_BYTES = 64,
	BLOCK_SIGNATURE_BYTES = 14,
	BLOCK_MAX_BYTES = 64 << 20, /* Of the payload, compressed or not. */
};

extern const uint8_t block_signature[BLOCK_SIGNATURE_BYTES];

struct block_header {
	unsigned version;
	int64_t start_ms;
	int64_t end_ms; /* After every sample and span. */
	uint64_t samples;
	uint32_t payload_bytes;
	uint32_t plain_bytes;
	uint64_t payload_checksum;
};

/* Buffers and compressors that are used again for each block. A zeroed codec is ready. */
struct block_codec {
	VECTOR(uint8_t) block; /* The last one made. */
	struct byte_buffer plain; /* A payload that is not compressed. */
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
};

void block_codec_deinit(struct block_codec *codec);
/* Makes `block` room for a header, and then `plain` as a frame. Returns 0, -ENOMEM or -EFBIG. */
int block_codec_compress(struct block_codec *codec, int zstd_level, size_t header_bytes);
/* Makes `plain` the frame's contents. Returns 0, -ENOMEM or -EBADMSG. */
int block_codec_decompress(struct block_codec *codec, const uint8_t *frame, size_t frame_bytes,
			   size_t plain_bytes);

/* The profile must be one that a merger filled. Returns 0, -ENOMEM or -EFBIG. */
int block_encode(struct block_codec *codec, const struct profile *profile, int zstd_level);

/* Returns false unless the signature and the header's checksum are right. */
bool block_header_parse(const uint8_t bytes[BLOCK_HEADER_BYTES], struct block_header *out);
bool block_version_is_known(const struct block_header *header);
bool block_payload_is_intact(const struct block_header *header, const uint8_t *payload);

/*
 * Replaces all that `out` held. The result can only be given to a merger. Returns 0, -EBADMSG,
 * -ENOMEM, or -ENOTSUP for a later version.
 */
int block_decode(struct block_codec *codec, const struct block_header *header,
		 const uint8_t *payload, struct profile *out);
