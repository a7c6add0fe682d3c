#include "profile/load.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "profile/merge.h"
#include "profile/readers.h"

#define SNIFFED_SIZE 512

#define PERF_DATA \
	"it is a perf.data file: convert it with 'perf script | stackcollapse-perf.pl', or record with 'bpfprof -o FILE.pb.gz'"
#define A_REPORT(kind) "it is " kind ", not a saved profile: save one with '-o FILE.pb.gz'"
#define PACKED_BY(tool) "it is compressed with " tool ": unpack it first"
#define UTF_16 "it is UTF-16 text: save it as UTF-8"

/* What people hand us by mistake, by its first bytes. */
static const struct {
	const char *magic, *message;
} strangers[] = {
	{ "PERFILE2", PERF_DATA },
	{ "2ELIFREP", PERF_DATA },
	{ "\177ELF", "it is a program, not a profile: to sample it, write 'bpfprof -- PROGRAM'" },
	{ "# Samples: ", A_REPORT("a table") },
	{ "{\"", A_REPORT("JSON") },
	{ "<!DOCTYPE", A_REPORT("a web page") },
	{ "<!doctype", A_REPORT("a web page") },
	{ "<?xml", A_REPORT("a picture") },
	{ "<svg ", A_REPORT("a picture") },
	{ "\x28\xb5\x2f\xfd", PACKED_BY("zstd") },
	{ "\3757zXZ", PACKED_BY("xz") },
	{ "BZh91AY", PACKED_BY("bzip2") },
	{ "PK\3\4", PACKED_BY("zip") },
	{ "\x1f\x8b", "it is gzipped twice: gunzip it once" },
	{ "\xff\xfe", UTF_16 },
	{ "\xfe\xff", UTF_16 },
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

static int read_at_least(struct input *input, size_t size, struct error *err)
{
	int more = 1;

	while (more > 0 && input->bytes.size < size)
		more = input_read_more(input, err);
	return more;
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

static int read_member(struct input *input, bool folded_counts, struct profile **ret,
		       struct error *err)
{
	if (read_at_least(input, SNIFFED_SIZE, err) < 0)
		return -1;
	if (!input->bytes.size)
		return error_set(err, ENODATA,
				 "it is empty: check that whatever wrote it succeeded");
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
		size_t length = strlen(strangers[i].magic);

		if (input->bytes.size >= length &&
		    !memcmp(input->bytes.items, strangers[i].magic, length))
			return error_set(err, EBADMSG, "%s", strangers[i].message);
	}
	if (!looks_binary(input))
		return read_folded(input, folded_counts, ret, err);
	if (read_at_least(input, SIZE_MAX, err) < 0 ||
	    read_pprof((const uint8_t *)input->bytes.items, input->bytes.size, ret, err) < 0)
		return -1;
	input_drop(input, input->bytes.size);
	return 0;
}

static int read_into(struct pile *pile, int fd, bool folded_counts, struct error *err)
{
	auto_input struct input input = { 0 };
	int more = 1;

	if (isatty(fd))
		return error_usage(err, "it is a terminal: name a file, or pipe a profile in");
	if (input_init(&input, fd, err) < 0)
		return -1;
	for (; more > 0; more = input_next_member(&input, err)) {
		struct profile *profile;

		if (read_member(&input, folded_counts, &profile, err) < 0 ||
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

	if (read_into(&pile, fd, folded_counts, err) < 0)
		return blame(name, err);
	*ret = pile_finish(&pile);
	return 0;
}

int profile_load(const char *const *paths, size_t path_count, bool folded_counts,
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
		if (read_into(&pile, is_stdin ? STDIN_FILENO : fd, folded_counts, err) < 0)
			return blame(is_stdin ? "stdin" : paths[i], err);
	}
	*ret = pile_finish(&pile);
	return 0;
}
