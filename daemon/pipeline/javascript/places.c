#include "daemon/pipeline/javascript/places.h"

#include "runtimes/function.h"

struct lookup {
	struct script_places *places;
	const struct place_query *query;
	struct place_locations *out;
	bool lacks_tables; /* They may be read later, so the result is not remembered. */
};

/* Returns NULL unless the object is known. The result lasts until the next call. */
static const struct language_function *
find_tables(const struct lookup *lookup, struct v8_reference object, struct v8_tables *out)
{
	const struct language_function *found = language_functions_find(
		lookup->places->functions, lookup->query->source,
		&(struct runtime_frame){ object.key, .function_address = object.address });

	return found && found->runtime && !found->head.pieces[PIECE_LINES].is_cut &&
			       v8_tables_init(out, &lookup->query->image->build.recipe.v8,
					      language_function_lines(found)) ?
		       found :
		       NULL;
}

static struct v8_reference object_of(const struct runtime_frame *entry)
{
	return entry ? (struct v8_reference){ entry->key, entry->function_address } :
		       (struct v8_reference){ 0 };
}

static void add_frame(const struct lookup *lookup, struct profile_frame frame)
{
	lookup->out->items[lookup->out->count++] = locations_add_frame(
		lookup->places->functions->locations, lookup->query->source->path, frame);
}

static void add_unknown(const struct lookup *lookup)
{
	lookup->out->flags |= PLACE_IS_UNKNOWN;
	lookup->out->items[lookup->out->count++] =
		language_functions_locate_unknown(lookup->places->functions, lookup->query->source);
}

static void add_builtin(const struct lookup *lookup, const struct language_function *function)
{
	struct profile *profile = lookup->places->functions->locations->profile;
	char name[2 * RUNTIME_MAX_TEXT_BYTES];

	lookup->out->flags |= PLACE_IS_BUILTIN;
	if (!function->head.pieces[PIECE_NAME].size)
		return;
	snprintf(name, sizeof(name), "[builtin: %.*s]", (int)function->own_name_bytes,
		 function->name);
	add_frame(lookup, (struct profile_frame){ .name = profile_add_string(profile, name),
						  .kind = FRAME_NATIVE });
}

static uint32_t line_of(const struct v8_tables *script, const struct v8_description *function,
			int32_t position)
{
	int64_t line = v8_line_of_position(script, position);

	return line && line + function->lines_before_script > 0 ?
		       line + function->lines_before_script :
		       0;
}

static void add_call(struct lookup *lookup, struct v8_call call)
{
	struct profile *profile = lookup->places->functions->locations->profile;
	struct v8_tables tables, script;
	const struct language_function *function =
		call.function.address ? find_tables(lookup, call.function, &tables) : NULL;

	if (!function || tables.head.kind > V8_BUILTIN)
		return add_unknown(lookup);
	if (tables.head.kind == V8_BUILTIN)
		return add_builtin(lookup, function);

	struct profile_frame frame = { .name = profile_add_string(profile, function->name),
				       .file = profile_add_string(profile, function->file) };
	int32_t start = (int32_t)tables.head.start_position;
	if (call.bytecode_offset != NO_POSITION)
		call.position = v8_position_of_bytecode(&tables, call.bytecode_offset);

	/* Maglev gives position 0 to some of a generator's code. */
	bool has_position = call.position > 0 || (call.position == 0 && start == 0);
	bool wants_lines = lookup->places->functions->wants_lines;
	int32_t position =
		has_position || call.position == V8_POSITION_IS_WITHHELD ? call.position : start;
	if (wants_lines && find_tables(lookup, tables.head.script, &script)) {
		frame.start_line = line_of(&script, &tables.head, start);
		frame.line = line_of(&script, &tables.head, position);
	} else {
		lookup->lacks_tables |= wants_lines;
	}

	bool is_estimate =
		(lookup->out->flags & PLACE_IS_ESTIMATE) || (wants_lines && !has_position);
	if (wants_lines && !has_position && !v8_place_is_optimized(lookup->query->place))
		lookup->out->flags |= PLACE_IS_GUESS;
	frame.kind = is_estimate ? FRAME_ESTIMATE : FRAME_LANGUAGE;
	add_frame(lookup, frame);
}

static void locate_optimized(struct lookup *lookup)
{
	const struct place_query *query = lookup->query;
	bool wants_lines = lookup->places->functions->wants_lines;
	struct v8_site site = { query->place.offset, query->place.is_return,
				unwind_table_arch(query->image->table), query->instructions };
	struct v8_tables tables;
	struct v8_calls calls;

	if (!find_tables(lookup, object_of(query->place.code), &tables) ||
	    !v8_calls_at(&tables, &site, &calls))
		return add_unknown(lookup);

	bool is_guess = calls.trust == V8_CALLS_ARE_GUESSED;
	bool doubts_calls = is_guess || query->is_estimate ||
			    (calls.trust == V8_CALLS_MAY_BE_STALE && query->has_no_script_callee);
	if (doubts_calls || (wants_lines && calls.has_doubtful_lines)) {
		bool may_hide_calls = calls.count > 1 || (is_guess && calls.code_has_inlined_calls);

		lookup->out->flags |= may_hide_calls || wants_lines ? PLACE_IS_ESTIMATE : 0;
		lookup->out->flags |= may_hide_calls ? PLACE_HAS_ESTIMATED_CALLS : 0;
		lookup->out->flags |= is_guess && may_hide_calls ? PLACE_IS_GUESS : 0;
	}
	for (size_t i = 0; i < calls.count; i++)
		add_call(lookup, calls.items[i]);
}

static int32_t bytecode_of_baseline(struct lookup *lookup)
{
	struct script_places *places = lookup->places;
	const struct image *image = lookup->query->image;
	struct v8_place place = lookup->query->place;
	struct v8_tables tables;
	int32_t offset;

	if (places->sizes_image_key != image->key)
		v8_bytecode_sizes_read(image->binary->file, &image->build.recipe.v8,
				       &places->sizes);
	places->sizes_image_key = image->key;
	if (!find_tables(lookup, object_of(place.code), &tables)) {
		lookup->lacks_tables = true;
		return NO_POSITION;
	}
	return v8_bytecode_of_code(&tables, &places->sizes, place.offset - place.is_return,
				   &offset) ?
		       offset :
		       NO_POSITION;
}

static void locate(struct lookup *lookup)
{
	const struct place_query *query = lookup->query;
	bool wants_lines = lookup->places->functions->wants_lines;

	lookup->out->count = 0;
	lookup->out->flags = query->is_estimate && wants_lines ? PLACE_IS_ESTIMATE : 0;
	if (v8_place_is_optimized(query->place))
		return locate_optimized(lookup);

	int32_t offset = query->place.code && wants_lines ? bytecode_of_baseline(lookup) :
							    query->bytecode_offset;
	add_call(lookup,
		 (struct v8_call){ object_of(query->function), V8_NO_SOURCE_POSITION, offset });
}

/* It has only what decides the answer, so that without lines a function has one key. */
static uint64_t key_of(const struct place_query *query, bool wants_lines)
{
	struct v8_place place = query->place;
	uint64_t key = v8_place_is_optimized(place) ? 0 : object_of(query->function).key;

	if (!wants_lines && !v8_place_is_optimized(place))
		return key;
	key = mix_word(mix_word(key, object_of(place.code).key),
		       place.code ? place.offset : (uint32_t)query->bytecode_offset);
	return mix_word(key, place.is_return + 2 * query->is_estimate +
				     4 * query->has_no_script_callee +
				     8 * !query->instructions.size);
}

void script_places_locate(struct script_places *places, const struct place_query *query,
			  struct place_locations *out)
{
	uint64_t key = key_of(query, places->functions->wants_lines);
	struct recent_script_place *recent = &places->recent[key % RECENT_SCRIPT_PLACES];

	if (key && recent->key == key) {
		out->flags = recent->flags;
		out->count = recent->count;
		memcpy(out->items, recent->locations, sizeof(recent->locations));
		return;
	}

	struct lookup lookup = { places, query, .out = out };
	locate(&lookup);
	for (size_t i = 0; i < out->count; i++)
		if (!out->items[i])
			return;
	if (lookup.lacks_tables || (out->flags & PLACE_IS_UNKNOWN) || out->count > MAX_RECENT_CALLS)
		return;
	places->is_used = true;
	*recent = (struct recent_script_place){ key, out->count, .flags = out->flags };
	memcpy(recent->locations, out->items, out->count * sizeof(*out->items));
}

void script_places_forget_locations(struct script_places *places)
{
	if (places->is_used)
		memset(places->recent, 0, sizeof(places->recent));
	places->is_used = false;
}
