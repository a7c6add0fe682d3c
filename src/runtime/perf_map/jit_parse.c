#include "runtime/perf_map/jit_parse.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *skip_spaces(const char *at, const char *end)
{
	while (at < end && isspace((unsigned char)*at))
		at++;
	return at;
}

/* A hexadecimal number, with or without 0x, and the spaces after it. */
static bool take_hex(const char **cursor, const char *end, uint64_t *number)
{
	const char *at = *cursor;

	if (end - at > 2 && !strncasecmp(at, "0x", 2))
		at += 2;

	const char *digits = at;

	for (*number = 0; at < end && isxdigit((unsigned char)*at) && !(*number >> 60); at++)
		*number = *number << 4 | (*at <= '9' ? *at - '0' : tolower(*at) - 'a' + 10);
	*cursor = skip_spaces(at, end);
	return at > digits && *cursor > at;
}

/* "START SIZE name". Other lines are passed over: a name may hold a newline. */
static void parse_line(const char *at, const char *end, struct time_span written,
		       struct jit_table *table)
{
	struct jit_code code = { .born = written };

	at = skip_spaces(at, end);
	while (end > at && isspace((unsigned char)end[-1]))
		end--;
	if (!take_hex(&at, end, &code.start) || !take_hex(&at, end, &code.size))
		return;
	code.name = at;
	code.name_bytes = end - at;
	jit_table_add(table, &code);
}

ssize_t jit_parse_map(const struct jit_piece *piece, struct jit_table *table)
{
	const char *at = piece->bytes, *end = at + piece->size;
	const size_t mark_bytes = strlen(BYTE_ORDER_MARK);

	if (piece->starts_file && piece->size >= mark_bytes &&
	    !memcmp(at, BYTE_ORDER_MARK, mark_bytes))
		at += mark_bytes;
	for (const char *newline; (newline = memchr(at, '\n', end - at)); at = newline + 1)
		parse_line(at, newline, piece->written, table);
	if (piece->ends_file) {
		parse_line(at, end, piece->written, table);
		at = end;
	}
	return at - piece->bytes;
}

/* The layouts are those of tools/perf/Documentation/jitdump-specification.txt in Linux. */
#define DUMP_MAGIC 0x4a695444
#define DUMP_USES_ARCH_TIMESTAMP 1

enum dump_record_id {
	DUMP_CODE_LOAD,
	DUMP_CODE_MOVE,
};

struct dump_header {
	uint32_t magic, version, size, machine, reserved, pid;
	uint64_t timestamp, flags;
};

struct dump_record {
	uint32_t id, size;
	uint64_t timestamp;
};

/* The name and the code follow. */
struct dump_load {
	struct dump_record record;
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

struct dump_move {
	struct dump_record record;
	uint32_t pid, tid;
	uint64_t vma, old_address, address, size, index;
};

/* Each of these returns false if it needs more bytes. */
static bool take_load(const char *bytes, size_t size, struct time_span born,
		      struct jit_table *table)
{
	struct dump_load load;

	if (size < sizeof(load))
		return false;
	memcpy(&load, bytes, sizeof(load));

	const char *name = bytes + sizeof(load);
	size_t room = MIN(load.record.size - sizeof(load), JIT_MAX_NAME_BYTES);
	size_t there = MIN(room, size - sizeof(load));

	if (there < room && !memchr(name, '\0', there))
		return false;
	jit_table_add(table, &(struct jit_code){ load.address, load.size, name, there, born });
	return true;
}

static bool take_move(const char *bytes, size_t size, struct time_span born,
		      struct jit_table *table)
{
	struct dump_move move;

	if (size < sizeof(move))
		return false;
	memcpy(&move, bytes, sizeof(move));

	struct jit_answer old = jit_table_find(table, move.old_address,
					       (struct time_span){ UINT64_MAX, UINT64_MAX });

	if (old.verdict == JIT_NAMED)
		jit_table_add(table, &(struct jit_code){ move.address, move.size, old.name,
							 strlen(old.name), born });
	return true;
}

static size_t least_size(uint32_t id)
{
	return id == DUMP_CODE_LOAD   ? sizeof(struct dump_load)
	       : id == DUMP_CODE_MOVE ? sizeof(struct dump_move)
				      : sizeof(struct dump_record);
}

/* The format names no clock. A time that is still to come is not of the usual one, ours. */
static struct time_span birth(const struct jit_piece *piece, uint64_t timestamp)
{
	if (piece->shares_our_clock && timestamp && timestamp <= piece->written.last_ns)
		return (struct time_span){ timestamp, timestamp };
	return piece->written;
}

bool jit_dump_counts_cycles(const char *bytes, size_t size)
{
	struct dump_header header = { 0 };

	memcpy(&header, bytes, MIN(size, sizeof(header)));
	return header.flags & DUMP_USES_ARCH_TIMESTAMP;
}

ssize_t jit_parse_dump(const struct jit_piece *piece, struct jit_table *table)
{
	struct dump_header header;
	struct dump_record record;
	size_t at = 0;

	if (piece->starts_file) {
		if (piece->size < sizeof(header))
			return 0;
		memcpy(&header, piece->bytes, sizeof(header));
		if (header.magic != DUMP_MAGIC || header.size < sizeof(header))
			return -1;
		at = header.size;
	}
	for (; at + sizeof(record) <= piece->size; at += record.size) {
		const char *bytes = piece->bytes + at;
		size_t left = piece->size - at;

		memcpy(&record, bytes, sizeof(record));

		struct time_span born = birth(piece, record.timestamp);

		/* Room that the writer has made and not filled yet. */
		if (!record.size)
			break;
		if (record.size < least_size(record.id))
			return -1;
		if ((record.id == DUMP_CODE_LOAD && !take_load(bytes, left, born, table)) ||
		    (record.id == DUMP_CODE_MOVE && !take_move(bytes, left, born, table)))
			break;
	}
	return at;
}
