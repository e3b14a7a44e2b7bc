#include "daemon/pipeline/advice/remedy.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void remedy_add(struct remedy_text *remedy, const char *format, ...)
{
	size_t length = strlen(remedy->text);
	va_list args;

	va_start(args, format);
	vsnprintf(remedy->text + length, sizeof(remedy->text) - length, format, args);
	va_end(args);
}

const char *remedy_fewer_samples(const struct advice_setting *setting)
{
	if (setting->command == ADVISING_DAEMON)
		return "lower the rate in cairn.conf";
	return setting->samples_by_period ? "raise --period" : "lower -F";
}
