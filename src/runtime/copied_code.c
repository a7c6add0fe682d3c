#include "runtime/copied_code.h"

#include <string.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/intern.h"

/* What a key costs in a table, besides its bytes. */
#define KEY_OVERHEAD 24

struct place {
	uint32_t record, place;
};

/* The state is the open segment. */
struct copied_codes {
	const struct runtime_ops *runtime;
	struct intern records, places;

	VECTOR(char *) texts;		   /* the name and the file of each record */
	VECTOR(struct runtime_line) lines; /* of each place */
};

const uint8_t *copied_code_part(const struct code_record *code, enum code_part part)
{
	const uint8_t *bytes = (const uint8_t *)code->parts;

	for (enum code_part earlier = 0; earlier < part; earlier++)
		bytes += code->sizes[earlier];
	return bytes;
}

char *text_of_characters(const void *characters, size_t byte_count, size_t width, bool is_cut)
{
	const uint8_t *bytes = characters;
	const char *ending = is_cut ? "..." : "";
	size_t end = width <= sizeof(ucs4_t) ? byte_count : 0, length = 0;
	uint8_t *text = xmalloc(4 * end + strlen(ending) + 1);

	for (size_t at = 0; at < end && at + width <= end; at += width) {
		ucs4_t character = 0;

		if (width == CODE_IN_UTF8)
			at += u8_mbtouc(&character, bytes + at, end - at);
		else
			memcpy(&character, bytes + at, width);

		int size = character ? u8_uctomb(text + length, character, 4) : -1;

		length += size > 0 ? size : u8_uctomb(text + length, 0xfffd, 4);
	}
	memcpy(text + length, ending, strlen(ending) + 1);
	return (char *)text;
}

char *copied_code_text(const struct code_record *code, enum code_part part)
{
	return text_of_characters(copied_code_part(code, part), code->sizes[part],
				  code->widths[part], code->is_cut[part]);
}

static void *start(const struct runtime_ops *runtime)
{
	struct copied_codes *codes = xmalloc(sizeof(*codes));

	*codes = (struct copied_codes){ .runtime = runtime, .places = INTERN_FIXED(struct place) };
	return codes;
}

static void free_codes(void *segment)
{
	struct copied_codes *codes = segment;

	intern_deinit(&codes->records);
	intern_deinit(&codes->places);
	vector_for_each(text, &codes->texts)
		free(*text);
	vector_deinit(&codes->texts);
	vector_deinit(&codes->lines);
	free(codes);
}

/* Records are padded with zeros to a multiple of 8 bytes, so they stay aligned as keys. */
static uint32_t add(void *state, const struct sampled_code *code)
{
	struct copied_codes *codes = state;
	struct place place = { intern_add(&codes->records, code->record, code->record->size),
			       code->place };

	return intern_add(&codes->places, &place, sizeof(place));
}

static size_t segment_bytes(const void *state)
{
	const struct copied_codes *codes = state;

	return codes->records.bytes.capacity + codes->places.bytes.capacity +
	       ((size_t)codes->records.count + codes->places.count) * KEY_OVERHEAD;
}

static void *end_segment(void *state)
{
	struct copied_codes *open = state, *closed = start(open->runtime);

	*closed = take_leaving(*open, *closed);
	return closed;
}

static void resolve(void *segment)
{
	struct copied_codes *codes = segment;
	const struct runtime_ops *runtime = codes->runtime;

	for (uint32_t id = 0; id < codes->records.count; id++) {
		const struct code_record *record = intern_key(&codes->records, id, NULL);

		vector_push(&codes->texts, runtime->name_of ? runtime->name_of(record)
							    : copied_code_text(record, CODE_NAME));
		vector_push(&codes->texts, copied_code_text(record, CODE_FILE));
	}
	for (uint32_t id = 0; id < codes->places.count; id++) {
		const struct place *place = intern_key(&codes->places, id, NULL);
		const struct code_record *record = intern_key(&codes->records, place->record, NULL);
		char **texts = &codes->texts.items[2 * (size_t)place->record];
		uint32_t line =
			runtime->line_of ? runtime->line_of(record, place->place) : place->place;

		vector_push(&codes->lines, (struct runtime_line){ texts[0], texts[1], line });
	}
}

static struct runtime_code get(const void *segment, uint32_t index)
{
	const struct copied_codes *codes = segment;
	const struct runtime_line *line = &codes->lines.items[index];

	return (struct runtime_code){ .language = codes->runtime->language,
				      .is_interpreted = true,
				      .object = *line->file ? line->file : "[runtime]",
				      .address = line->line,
				      .line_count = 1,
				      .lines = line };
}

const struct naming_ops copied_code_naming = {
	.start = start,
	.stop = free_codes,
	.add = add,
	.segment_bytes = segment_bytes,
	.end_segment = end_segment,
	.resolve = resolve,
	.get = get,
	.free_segment = free_codes,
};
