#include "output/palette.h"

#include <math.h>

/* As CSS reads hsl(). */
static uint32_t from_hsl(double hue, double saturation, double lightness)
{
	static const double phases[] = { 0, 8, 4 };
	double reach = saturation / 100 * fmin(lightness, 100 - lightness);
	uint32_t rgb = 0;

	for (size_t i = 0; i < 3; i++) {
		double k = fmod(phases[i] + hue / 30, 12);
		double percent = lightness - reach * fmax(-1, fmin(fmin(k - 3, 9 - k), 1));

		rgb = rgb << 8 | (uint32_t)lround(percent * 2.55);
	}
	return rgb;
}

/* From -0.5 to 0.5. */
static double shade_of(const char *name)
{
	uint32_t hash = 2166136261;

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * 16777619;
	return hash % 7 / 6.0 - 0.5;
}

uint32_t palette_of_kind(enum box_kind kind, const char *name, double lighter)
{
	static const struct {
		double hue, saturation, lightness, hue_spread;
	} colours[BOX_KIND_COUNT] = {
		[BOX_TASK] = { 220, 8, 85, 0 },	      [BOX_USER] = { 24, 92, 73, 18 },
		[BOX_INLINED] = { 52, 86, 76, 4 },    [BOX_KERNEL] = { 207, 72, 75, 14 },
		[BOX_JIT] = { 115, 46, 71, 26 },      [BOX_INCOMPLETE] = { 345, 85, 72, 0 },
		[BOX_BLOCKED] = { 258, 58, 76, 14 },  [BOX_WAITING] = { 174, 50, 62, 10 },
		[BOX_ESTIMATED] = { 115, 30, 88, 0 }, [BOX_WAKER] = { 295, 45, 80, 0 },
		[BOX_ALLOCATED] = { 40, 25, 84, 0 },
	};
	double shade = name ? shade_of(name) : 0;

	return from_hsl(colours[kind].hue + shade * colours[kind].hue_spread,
			colours[kind].saturation, colours[kind].lightness + shade * 5 + lighter);
}

uint32_t palette_of_change(double strength)
{
	return from_hsl(strength > 0 ? 6 : 214, 85, 86 - 20 * fabs(strength));
}

uint32_t palette_of_noise(void)
{
	return palette_of_kind(BOX_TASK, NULL, 3);
}
