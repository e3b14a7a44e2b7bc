#include "daemon/pipeline/advice/stack_remedies.h"

#include "daemon/pipeline/advice/toolchains.h"

bool remedy_needs_binary(enum cause cause)
{
	return cause == CAUSE_NO_UNWIND_DATA || cause == CAUSE_NO_FRAME_POINTER ||
	       cause == CAUSE_TOO_LARGE || cause == CAUSE_OTHER_STACK ||
	       cause == CAUSE_NO_ARM_DATA || cause == CAUSE_THUMB;
}

static void add_frame_pointers(const struct binary_facts *facts, bool keeps_frame_pointer,
			       struct remedy_text *out)
{
	const char *flag = toolchain_of(facts->language)->frame_pointers;

	if (keeps_frame_pointer || facts->language == LANGUAGE_GO)
		remedy_add(out, "; the last frame keeps one, so some code that it calls does not");
	else if (flag)
		remedy_add(out, "; %s", flag);
	else
		remedy_add(out, ", which its compiler cannot keep");
}

void remedy_for_stack(enum cause cause, const struct binary_facts *facts, bool keeps_frame_pointer,
		      const struct advice_setting *setting, struct remedy_text *out)
{
	const char *frame_pointers = toolchain_of(facts->language)->frame_pointers;
	bool is_c = facts->language == LANGUAGE_C;

	if (facts->names_debug_file && !facts->has_debug_file &&
	    (cause == CAUSE_NO_ARM_DATA ||
	     (cause == CAUSE_NO_UNWIND_DATA && !facts->has_unwind_tables)))
		remedy_add(out, "install its debug file, which may have it; or else ");
	remedy_add(out, "%s", cause_remedy(cause));
	switch (cause) {
	case CAUSE_NO_UNWIND_DATA:
		remedy_for_unwind_data(facts, out);
		break;
	case CAUSE_NO_FRAME_POINTER:
		if (frame_pointers && !keeps_frame_pointer)
			remedy_add(out, ", or %s", frame_pointers);
		break;
	case CAUSE_TOO_LARGE:
	case CAUSE_OTHER_STACK:
		add_frame_pointers(facts, keeps_frame_pointer, out);
		break;
	case CAUSE_NO_ARM_DATA:
		remedy_add(out, "%s",
			   is_c ? ": compile with -g, or gcc -fno-omit-frame-pointer" : "");
		break;
	case CAUSE_THUMB:
		remedy_add(out, "%s", is_c ? "; compile with -marm -g" : "");
		break;
	case CAUSE_RING_FULL:
		remedy_add(out, "; %s", remedy_fewer_samples(setting));
		break;
	case CAUSE_MEMORY_CEILING:
		remedy_add(out, "; raise %s",
			   setting->command == ADVISING_DAEMON ? "max_memory in cairn.conf" :
								 "ulimit -d");
		break;
	case CAUSE_PROFILE_FULL:
		remedy_add(out, "; %s, or %s",
			   setting->command == ADVISING_DAEMON ? "raise max_memory" :
								 "record for less time",
			   remedy_fewer_samples(setting));
		break;
	case CAUSE_KERNEL_STACK_CUT:
		if (setting->command == ADVISING_RECORD)
			remedy_add(out, "; --no-kernel keeps the user frames");
		break;
	default:
		break;
	}
}
