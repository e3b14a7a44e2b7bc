/* Libraries whose hot code is assembly with no CFI. */
#include <gmp.h>
#include <nettle/aes.h>
#include <nettle/chacha.h>
#include <nettle/sha2.h>
#include <nettle/sha3.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>
#include <x264.h>

#include "program.h"

enum {
	SIDE = 32,
};

static uint8_t bytes[3 * SIDE * SIDE];

static void gmp(void)
{
	mpz_t a, b, result;

	mpz_inits(a, b, result, NULL);
	for (unsigned long size = 20; size < 1500; size = size * 3 / 2) {
		mpz_ui_pow_ui(a, 3, 2 * size);
		mpz_ui_pow_ui(b, 7, size);
		mpz_mul(result, a, b);
		mpz_mul(result, result, result);
		mpz_tdiv_r(result, result, b);
		mpz_gcd(result, a, b);
		sink += (long)(mpz_popcount(a) + mpz_fdiv_ui(a, size));
	}
	mpz_set_ui(a, 65537);
	mpz_powm(result, a, a, b);
}

static void nettle(void)
{
	struct sha512_ctx sha512;
	struct sha3_256_ctx sha3;
	struct aes128_ctx aes;
	struct chacha_ctx chacha;

	sha512_init(&sha512);
	sha512_update(&sha512, 512, bytes);
	sha3_256_init(&sha3);
	sha3_256_update(&sha3, 512, bytes);
	aes128_set_encrypt_key(&aes, bytes);
	aes128_encrypt(&aes, 512, bytes, bytes);
	chacha_set_key(&chacha, bytes);
	chacha_set_nonce(&chacha, bytes);
	chacha_crypt(&chacha, 512, bytes, bytes);
}

static void jpeg(void)
{
	struct jpeg_error_mgr errors;
	struct jpeg_compress_struct job = { .err = jpeg_std_error(&errors) };
	unsigned char *out = NULL;
	unsigned long size = 0;

	jpeg_create_compress(&job);
	jpeg_mem_dest(&job, &out, &size);
	job.image_width = job.image_height = SIDE;
	job.input_components = 3;
	job.in_color_space = JCS_RGB;
	jpeg_set_defaults(&job);
	jpeg_start_compress(&job, TRUE);
	for (JSAMPROW row = bytes; job.next_scanline < SIDE; row += 3L * SIDE)
		jpeg_write_scanlines(&job, &row, 1);
	jpeg_finish_compress(&job);
}

static void x264(void)
{
	x264_param_t settings;
	x264_picture_t in, out;
	x264_nal_t *units;
	int count;

	x264_param_default_preset(&settings, "fast", "zerolatency");
	settings.i_width = settings.i_height = SIDE;
	settings.i_threads = 1;
	settings.i_log_level = X264_LOG_NONE;
	settings.analyse.i_mv_range = SIDE;
	settings.rc.i_rc_method = X264_RC_CQP;
	settings.rc.i_qp_constant = 30;

	x264_t *encoder = x264_encoder_open(&settings);
	require(encoder && x264_picture_alloc(&in, X264_CSP_I420, SIDE, SIDE) == 0);
	for (int frame = 0; frame < 2; frame++) {
		for (int plane = 0; plane < 3; plane++)
			memcpy(in.img.plane[plane], bytes + frame, SIDE * SIDE / (plane ? 4 : 1));
		require(x264_encoder_encode(encoder, &units, &count, &in, &out) > 0);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} parts[] = { { "gmp", gmp }, { "nettle", nettle }, { "jpeg", jpeg }, { "x264", x264 } };

	require(argc == 2);
	accept_signals(0);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i * i / 64;
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		if (strcmp(argv[1], parts[i].name) == 0)
			parts[i].run();
	return 0;
}
