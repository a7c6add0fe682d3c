#include "profile/load.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "perf/header.h"
#include "perf/read.h"
#include "profile/merge.h"
#include "profile/readers.h"

#define SNIFFED_SIZE 512
#define SNIFFED_TEXT_SIZE (1 << 20)
/* Past this, a gzipped file is measured before more of it is kept. */
#define SURELY_KEPT_BYTES (64 << 20)
#define MAX_FIELD_HEADER_BYTES 20

enum wire_type {
	WIRE_VARINT,
	WIRE_64_BITS,
	WIRE_BYTES,
	WIRE_32_BITS = 5,
};

#define A_REPORT(kind) "it is " kind ", not a saved profile: save one with '-o FILE.pb.gz'"
#define PACKED_BY(tool) "it is compressed with " tool ": unpack it first"
#define LEGACY "it is in one of pprof's legacy formats: convert it with 'pprof -proto PROGRAM FILE'"
#define UTF_16 "it is UTF-16 text: save it as UTF-8"

#define STRANGER(magic, message)                  \
	{                                         \
		magic, sizeof(magic) - 1, message \
	}

/* What people hand us by mistake, by its first bytes. */
static const struct {
	const char *magic;
	size_t length;
	const char *message;
} strangers[] = {
	STRANGER(
		"2ELIFREP",
		"it is the perf.data file of a big-endian machine: give the output of 'perf script'"),
	STRANGER("\177ELF",
		 "it is a program, not a profile: to sample it, write 'bpfprof -- PROGRAM'"),
	STRANGER("# Samples: ", A_REPORT("a table")),
	STRANGER("{\"", A_REPORT("JSON")),
	STRANGER("<!DOCTYPE", A_REPORT("a web page")),
	STRANGER("<!doctype", A_REPORT("a web page")),
	STRANGER("<?xml", A_REPORT("a picture")),
	STRANGER("<svg ", A_REPORT("a picture")),
	STRANGER("\x28\xb5\x2f\xfd", PACKED_BY("zstd")),
	STRANGER("\3757zXZ", PACKED_BY("xz")),
	STRANGER("BZh91AY", PACKED_BY("bzip2")),
	STRANGER("PK\3\4", PACKED_BY("zip")),
	STRANGER("\x1f\x8b", "it is gzipped twice: gunzip it once"),
	STRANGER("heap profile:", LEGACY),
	STRANGER("heap_v2/", LEGACY),
	STRANGER("goroutine profile:", LEGACY),
	STRANGER("threadcreate profile:", LEGACY),
	STRANGER("--- ", LEGACY),
	STRANGER("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0", LEGACY),
	STRANGER("\xff\xfe", UTF_16),
	STRANGER("\xfe\xff", UTF_16),
};

/* Profiles as they arrive. A lone one is never copied. */
struct pile {
	struct profile *first;
	struct profile_merger *merger;
};

static void pile_deinit(struct pile *pile)
{
	profile_free(pile->first);
	profile_merger_free(pile->merger);
}
#define auto_pile __attribute__((cleanup(pile_deinit)))

/* Consumes the profile. */
static int pile_add(struct pile *pile, struct profile *profile, struct error *err)
{
	if (!pile->first && !pile->merger) {
		pile->first = profile;
		return 0;
	}

	auto_free(profile) struct profile *first = take(pile->first);
	auto_free(profile) struct profile *next = profile;

	if (first) {
		pile->merger = profile_merger_new((struct merge_options){ 0 });
		if (profile_merger_add(pile->merger, first, err) < 0)
			return -1;
	}
	return profile_merger_add(pile->merger, next, err);
}

static struct profile *pile_finish(struct pile *pile)
{
	return pile->merger ? profile_merger_finish(take(pile->merger)) : take(pile->first);
}

/* No pprof file gets far without an empty string or the tag of a first or second field. */
static bool looks_binary(const struct input *input)
{
	static const char telltales[] = { 0x00, 0x08, 0x10, 0x12 };

	for (size_t i = 0; i < MIN(input->bytes.size, SNIFFED_SIZE); i++) {
		if (memchr(telltales, input->bytes.items[i], sizeof(telltales)))
			return true;
	}
	return false;
}

/* Moves `*next` past the fields whose headers are all there. False at one that pprof cannot have.
 */
static bool skip_fields(const uint8_t *bytes, size_t size, size_t *next)
{
	while (*next + MAX_FIELD_HEADER_BYTES <= size) {
		struct cursor cursor = { bytes + *next, bytes + size, false };
		uint64_t tag = cursor_leb128(&cursor), type = tag % 8;
		uint64_t number =
			type == WIRE_VARINT || type == WIRE_BYTES ? cursor_leb128(&cursor) : 0;

		if (cursor.failed || tag < 8 || (type > WIRE_BYTES && type != WIRE_32_BITS) ||
		    (type == WIRE_BYTES && number > INT32_MAX))
			return false;
		*next = cursor.next - bytes +
			(type == WIRE_BYTES	? number
			 : type == WIRE_64_BITS ? 8
			 : type == WIRE_32_BITS ? 4
						: 0);
	}
	return true;
}

/* Stops early at what can be no protobuf message, which read_pprof() then refuses. */
static int read_whole_message(struct input *input, struct error *err)
{
	size_t next_field = 0, check_at = SURELY_KEPT_BYTES;
	int more;

	while ((more = input_read_more(input, err)) > 0) {
		if (input->bytes.size >= check_at) {
			check_at = SIZE_MAX;
			if (input_check_unpacked_size(input, err) < 0)
				return -1;
		}
		if (!skip_fields((const uint8_t *)input->bytes.items, input->bytes.size,
				 &next_field))
			return 0;
	}
	return more;
}

static int read_member(struct input *input, const struct load_options *options,
		       struct profile **ret, struct error *err)
{
	if (input_read_at_least(input, SNIFFED_SIZE, err) < 0)
		return -1;
	if (!input->bytes.size)
		return error_set(err, ENODATA,
				 "it is empty: check that whatever wrote it succeeded");
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
		size_t length = strangers[i].length;

		if (input->bytes.size >= length &&
		    !memcmp(input->bytes.items, strangers[i].magic, length))
			return error_set(err, EBADMSG, "%s", strangers[i].message);
	}
	if (input->bytes.size >= strlen(PERF_MAGIC) &&
	    !memcmp(input->bytes.items, PERF_MAGIC, strlen(PERF_MAGIC)))
		return read_perf_data(input, options, ret, err);
	/* The comments of `perf script --header` come first. */
	if (!looks_binary(input) && input_read_at_least(input, SNIFFED_TEXT_SIZE, err) < 0)
		return -1;
	if (!looks_binary(input) && is_perf_script(input))
		return read_perf_script(input, ret, err);
	if (input_check_size(input, err) < 0)
		return -1;
	if (!looks_binary(input))
		return read_folded(input, options->folded_counts, ret, err);
	if (read_whole_message(input, err) < 0 ||
	    read_pprof((const uint8_t *)input->bytes.items, input->bytes.size, ret, err) < 0)
		return -1;
	input_drop(input, input->bytes.size);
	return 0;
}

static int read_into(struct pile *pile, int fd, const struct load_options *options,
		     struct error *err)
{
	auto_input struct input input = { 0 };
	int more = 1;

	if (isatty(fd))
		return error_usage(err, "it is a terminal: name a file, or pipe a profile in");
	if (input_init(&input, fd, err) < 0)
		return -1;
	for (; more > 0; more = input_next_member(&input, err)) {
		struct profile *profile;

		if (read_member(&input, options, &profile, err) < 0 ||
		    pile_add(pile, profile, err) < 0)
			return -1;
	}
	return more;
}

static int blame(const char *name, struct error *err)
{
	struct error cause = *err;

	error_fill(err, cause.code, cause.usage, "cannot read %.500s: %s%s", name, cause.message,
		   cause.code == EISDIR
			   ? "; name the files in it, or give a daemon's store as --store DIR"
			   : "");
	return -1;
}

int profile_read(int fd, const char *name, bool folded_counts, struct profile **ret,
		 struct error *err)
{
	auto_pile struct pile pile = { 0 };

	if (read_into(&pile, fd, &(struct load_options){ .folded_counts = folded_counts }, err) < 0)
		return blame(name, err);
	*ret = pile_finish(&pile);
	return 0;
}

int profile_load(const char *const *paths, size_t path_count, const struct load_options *options,
		 struct profile **ret, struct error *err)
{
	auto_pile struct pile pile = { 0 };
	bool stdin_was_read = false;

	if (!path_count)
		return error_usage(err, "no profile was named: give a file, or - for stdin");
	for (size_t i = 0; i < path_count; i++) {
		bool is_stdin = !strcmp(paths[i], "-");

		if (is_stdin && stdin_was_read)
			return error_usage(err, "stdin can be read only once: give one -");
		stdin_was_read |= is_stdin;

		auto_close int fd = is_stdin ? -1 : open(paths[i], O_RDONLY | O_NOCTTY | O_CLOEXEC);

		if (!is_stdin && fd < 0)
			return error_from_errno(err, "cannot read %.500s", paths[i]);
		if (read_into(&pile, is_stdin ? STDIN_FILENO : fd, options, err) < 0)
			return blame(is_stdin ? "stdin" : paths[i], err);
	}
	*ret = pile_finish(&pile);
	return 0;
}
