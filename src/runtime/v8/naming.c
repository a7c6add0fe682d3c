#include "runtime/v8/naming.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "runtime/v8/names.h"
#include "runtime/v8/script_reader.h"

#define NO_SCRIPT UINT32_MAX
/* After a full collection a script cannot be read until a later sample says where it is. */
#define MAX_ATTEMPTS 32

/* A heap numbers its scripts, and never uses a number again. */
struct script_key {
	uint64_t heap;
	uint32_t id;
	pid_t pid;
};

struct known_script {
	struct script *script;
	uint64_t drain; /* in which it was last asked for */
	uint32_t attempts;
};

struct scripts {
	struct intern keys;
	VECTOR(struct known_script) known;
};

/* A function is kept as this, and then its record. */
struct function_key {
	uint32_t script;
	uint32_t reserved;
};

struct call {
	uint32_t function, place;
};

struct function_names {
	char *name, *file;
};

struct segment {
	struct script_reader *reader;
	struct scripts scripts;
	struct intern functions;
	struct intern frames; /* of calls, innermost first */

	VECTOR(struct function_names) names;
	VECTOR(struct runtime_line) lines;
	VECTOR(size_t) line_ends; /* of each frame */
};

struct naming {
	struct segment open;
	struct scripts earlier; /* the last segment's, so that they need not be read again */
	uint64_t drain;
	VECTOR(char) key;
};

static struct segment empty_segment(struct script_reader *reader)
{
	return (struct segment){ .reader = reader,
				 .scripts.keys = INTERN_FIXED(struct script_key) };
}

static void scripts_deinit(struct scripts *scripts)
{
	vector_for_each(known, &scripts->known)
		script_release(known->script);
	vector_deinit(&scripts->known);
	intern_deinit(&scripts->keys);
}

static void segment_deinit(struct segment *segment)
{
	scripts_deinit(&segment->scripts);
	intern_deinit(&segment->functions);
	intern_deinit(&segment->frames);
	vector_for_each(names, &segment->names) {
		free(names->name);
		free(names->file);
	}
	vector_deinit(&segment->names);
	vector_deinit(&segment->lines);
	vector_deinit(&segment->line_ends);
}

static void *start(const struct runtime_ops *runtime __attribute__((unused)))
{
	struct naming *naming = xcalloc(1, sizeof(*naming));

	naming->open = empty_segment(script_reader_new());
	naming->earlier.keys = INTERN_FIXED(struct script_key);
	return naming;
}

static void stop(void *state)
{
	struct naming *naming = state;

	script_reader_free(naming->open.reader);
	segment_deinit(&naming->open);
	scripts_deinit(&naming->earlier);
	vector_deinit(&naming->key);
	free(naming);
}

static void begin_drain(void *state, struct time_span sampled __attribute__((unused)))
{
	((struct naming *)state)->drain++;
}

/* It takes a reference. */
static void scripts_push(struct scripts *scripts, struct script *script)
{
	script->references++;
	vector_push(&scripts->known, (struct known_script){ .script = script });
}

static uint32_t add_script(struct naming *naming, pid_t pid, const struct v8_script *where)
{
	const struct script_key key = { where->heap, where->id, pid };
	struct scripts *scripts = &naming->open.scripts;
	uint32_t id = intern_add(&scripts->keys, &key, sizeof(key)), earlier;

	if (id == scripts->known.size &&
	    intern_find(&naming->earlier.keys, &key, sizeof(key), &earlier))
		scripts_push(scripts, naming->earlier.known.items[earlier].script);
	else if (id == scripts->known.size)
		vector_push(&scripts->known, (struct known_script){ .script = script_new() });

	struct known_script *known = &scripts->known.items[id];

	if (pid && where->counter && known->drain != naming->drain &&
	    known->attempts < MAX_ATTEMPTS && known->script->state == SCRIPT_UNREAD) {
		known->drain = naming->drain;
		known->attempts++;
		script_reader_request(naming->open.reader, known->script, pid, where);
	}
	return id;
}

static uint32_t add_function(struct naming *naming, pid_t pid,
			     const struct v8_function_record *record)
{
	size_t size = sizeof(struct function_key) + record->head.header.size;
	const struct function_key key = { .script =
						  record->head.form == V8_FUNCTION_RECORD
							  ? add_script(naming, pid, &record->script)
							  : NO_SCRIPT };

	vector_resize(&naming->key, size);
	memcpy(naming->key.items, &key, sizeof(key));

	struct v8_function_record *copy =
		memcpy(naming->key.items + sizeof(key), record, record->head.header.size);

	copy->script = (struct v8_script){ 0 };
	return intern_add(&naming->open.functions, naming->key.items, size);
}

static uint32_t add(void *state, const struct sampled_code *code)
{
	const struct v8_inlined_record *inlined = (const void *)code->record;
	struct naming *naming = state;
	struct call calls[V8_MAX_INLINED];
	size_t count = 0;

	if (inlined->head.form != V8_INLINED_RECORD) {
		calls[count++] =
			(struct call){ add_function(naming, code->pid, (const void *)inlined),
				       code->place };
	} else {
		const char *buffer = (const char *)inlined - code->place;

		for (; count < inlined->head.count && count < V8_MAX_INLINED; count++)
			calls[count] = (struct call){
				add_function(
					naming, code->pid,
					(const void *)(buffer + inlined->calls[count].function)),
				inlined->calls[count].place
			};
	}
	return intern_add(&naming->open.frames, calls, count * sizeof(*calls));
}

static size_t segment_bytes(const void *state)
{
	const struct segment *open = &((const struct naming *)state)->open;
	size_t bytes = intern_memory(&open->functions) + intern_memory(&open->frames) +
		       intern_memory(&open->scripts.keys);

	vector_for_each(known, &open->scripts.known)
		bytes += sizeof(*known) + sizeof(*known->script) + script_line_bytes(known->script);
	return bytes;
}

static void *end_segment(void *state)
{
	struct naming *naming = state;
	struct segment *closed = xmalloc(sizeof(*closed));

	*closed = take_leaving(naming->open, empty_segment(naming->open.reader));
	scripts_deinit(&naming->earlier);
	for (uint32_t id = 0; id < closed->scripts.keys.count; id++) {
		intern_add(&naming->earlier.keys, intern_key(&closed->scripts.keys, id, NULL),
			   sizeof(struct script_key));
		scripts_push(&naming->earlier, closed->scripts.known.items[id].script);
	}
	return closed;
}

static uint32_t line_at(const struct segment *segment, uint32_t function, uint32_t place)
{
	const struct function_key *key = intern_key(&segment->functions, function, NULL);

	if (key->script == NO_SCRIPT)
		return 0;

	const struct script *script = segment->scripts.known.items[key->script].script;

	return script->state == SCRIPT_READ ? v8_line_at(&script->lines, place) : 0;
}

static void resolve(void *closed)
{
	struct segment *segment = closed;

	script_reader_wait(segment->reader);
	for (uint32_t id = 0; id < segment->functions.count; id++) {
		const struct function_key *key = intern_key(&segment->functions, id, NULL);
		const struct v8_function_record *record = (const void *)(key + 1);
		char *file = v8_file_name(record);

		vector_push(
			&segment->names,
			(struct function_names){
				v8_function_name(record, file, line_at(segment, id, record->start)),
				file });
	}
	for (uint32_t id = 0; id < segment->frames.count; id++) {
		size_t size;
		const struct call *calls = intern_key(&segment->frames, id, &size);

		for (const struct call *call = calls; call < calls + size / sizeof(*call); call++) {
			const struct function_names *names = &segment->names.items[call->function];

			vector_push(&segment->lines,
				    (struct runtime_line){
					    names->name, names->file,
					    line_at(segment, call->function, call->place) });
		}
		vector_push(&segment->line_ends, segment->lines.size);
	}
}

static struct runtime_code get(const void *closed, uint32_t index)
{
	const struct segment *segment = closed;
	size_t first = index ? segment->line_ends.items[index - 1] : 0;
	size_t end = segment->line_ends.items[index];
	const struct runtime_line *outermost = &segment->lines.items[end - 1];

	return (struct runtime_code){ .language = LANGUAGE_JAVASCRIPT,
				      .is_interpreted = true,
				      .object = outermost->file,
				      .address = outermost->line,
				      .line_count = end - first,
				      .lines = &segment->lines.items[first] };
}

static void free_segment(void *closed)
{
	segment_deinit(closed);
	free(closed);
}

const struct naming_ops v8_naming = {
	.start = start,
	.stop = stop,
	.begin_drain = begin_drain,
	.add = add,
	.segment_bytes = segment_bytes,
	.end_segment = end_segment,
	.resolve = resolve,
	.get = get,
	.free_segment = free_segment,
};
