/* Folded stacks. Lines are sorted and merged as references to stacks; their text is never held. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "report/formats.h"
#include "report/histogram.h"

#define NO_WORD UINT32_MAX

struct folder {
	const struct profile *profile;
	struct intern words; /* names as they are printed */
	struct sites sites;  /* labelled with words */
};

struct line {
	uint32_t comm; /* a word, or NO_WORD */
	uint32_t stack;
	uint64_t weight;
};

/* Yields a line's words from the root. */
struct cursor {
	const uint32_t *word, *words_end;
	const uint32_t *frames;
	uint32_t frames_left;
};

static char *without_separators(const char *name)
{
	char *text = text_printable(name);

	for (char *at = text; (at = strchr(at, ';'));)
		*at = ':';
	return text;
}

/*
 * flamegraph.pl reads "fn 7 5" and "fn 1.5 5" as two weights. Callers are changed like leaves, so
 * that a function keeps one name.
 */
static void join_final_number(char *text)
{
	char *end = text + strlen(text), *start;

	while (end > text && end[-1] == ' ')
		end--;
	for (start = end; start > text && strchr("0123456789.", start[-1]);)
		start--;
	if (start > text && start[-1] == ' ' && *start >= '0' && *start <= '9')
		start[-1] = '_';
}

static const char *suffix_of(const struct site *site)
{
	if (site->inlined)
		return "_[i]";
	if (site->kind == CODE_KERNEL)
		return "_[k]";
	return site->kind == CODE_JIT ? "_[j]" : "";
}

static uint32_t word_of_site(const struct site *site, void *words)
{
	auto_mem char *name = without_separators(site->symbol);
	auto_mem char *word = xasprintf("%s%s", name, suffix_of(site));

	join_final_number(word);
	return intern_add_string(words, word);
}

static uint32_t word_of_task(const struct profile_task *task, struct intern *words)
{
	/* A profile that knows nothing of tasks gets no invented root. */
	if (!*task->comm && task->pid == TASK_UNKNOWN)
		return NO_WORD;

	auto_mem char *word = without_separators(name_or_unknown(task->comm));
	return intern_add_string(words, word);
}

static inline struct cursor cursor_at_start(const struct folder *folder, const struct line *line)
{
	const struct profile_stack *stack = &folder->profile->stacks[line->stack];

	return (struct cursor){ &line->comm, &line->comm + (line->comm != NO_WORD), stack->frames,
				stack->depth };
}

static inline bool cursor_at_end(const struct cursor *cursor)
{
	return cursor->word == cursor->words_end && !cursor->frames_left;
}

static inline uint32_t cursor_next(struct cursor *cursor, const struct sites *sites)
{
	if (cursor->word == cursor->words_end) {
		uint32_t frame = cursor->frames[--cursor->frames_left];

		cursor->word = sites->labels.items + sites->starts[frame];
		cursor->words_end = sites->labels.items + sites->starts[frame + 1];
	}
	return *cursor->word++;
}

/* Most of two neighbouring stacks is the same frames, which need no expanding. */
static inline void skip_shared_frames(struct cursor *a, struct cursor *b)
{
	if (a->word != a->words_end || b->word != b->words_end)
		return;
	while (a->frames_left && b->frames_left &&
	       a->frames[a->frames_left - 1] == b->frames[b->frames_left - 1]) {
		a->frames_left--;
		b->frames_left--;
	}
}

/* Two different words, each with the byte that follows it in its line. */
static int compare_words(const char *a, char after_a, const char *b, char after_b)
{
	for (; *a && *a == *b; a++)
		b++;
	return (unsigned char)(*a ?: after_a) - (unsigned char)(*b ?: after_b);
}

/* As strcmp() on the lines' text without the weights. */
static int compare_lines(const void *left, const void *right, void *context)
{
	const struct folder *folder = context;
	struct cursor a = cursor_at_start(folder, left), b = cursor_at_start(folder, right);

	for (;;) {
		skip_shared_frames(&a, &b);
		if (cursor_at_end(&a) || cursor_at_end(&b))
			return cursor_at_end(&b) - cursor_at_end(&a);

		uint32_t word_a = cursor_next(&a, &folder->sites);
		uint32_t word_b = cursor_next(&b, &folder->sites);

		if (word_a != word_b)
			return compare_words(
				intern_string(&folder->words, word_a), cursor_at_end(&a) ? 0 : ';',
				intern_string(&folder->words, word_b), cursor_at_end(&b) ? 0 : ';');
	}
}

/* Fills `lines` with one line for each pair of comm and stack, and returns their number. */
static size_t collect_lines(struct folder *folder, const struct selection *selection,
			    struct line *lines)
{
	const struct profile *profile = folder->profile;
	auto_mem uint32_t *comms = xcalloc(profile->task_count, sizeof(*comms));
	/* 1 + the index of each stack's latest line. The sort brings together what this misses. */
	auto_mem uint32_t *latest = xcalloc(profile->stack_count, sizeof(*latest));
	size_t count = 0;

	for (uint32_t i = 0; i < profile->task_count; i++)
		comms[i] = word_of_task(&profile->tasks[i], &folder->words);
	vector_for_each(sample, &selection->samples) {
		uint32_t *place = &latest[sample->stack];

		if (!*place || lines[*place - 1].comm != comms[sample->task]) {
			lines[count++] = (struct line){ comms[sample->task], sample->stack, 0 };
			*place = count;
		}
		lines[*place - 1].weight += sample->weight;
	}
	return count;
}

static void print_line(const struct folder *folder, const struct line *line, FILE *out)
{
	for (struct cursor cursor = cursor_at_start(folder, line); !cursor_at_end(&cursor);) {
		size_t size;
		const char *word =
			intern_key(&folder->words, cursor_next(&cursor, &folder->sites), &size);

		fwrite_unlocked(word, 1, size - 1, out);
		putc_unlocked(cursor_at_end(&cursor) ? ' ' : ';', out);
	}
	fprintf(out, "%" PRIu64 "\n", line->weight);
}

int report_folded(const struct profile *profile, const struct report_options *options, FILE *out,
		  struct error *err)
{
	struct folder folder = { .profile = profile };
	const struct profile_event *event;

	if (report_find_event(profile, options->event, &event, err) < 0)
		return -1;
	sites_init(&folder.sites, profile, options, word_of_site, &folder.words);

	auto_free(selection) struct selection *selection = selection_new(profile, event, options);
	auto_mem struct line *lines = xcalloc(selection->samples.size, sizeof(*lines));
	size_t count = collect_lines(&folder, selection, lines);

	qsort_r(lines, count, sizeof(*lines), compare_lines, &folder);
	for (size_t i = 0; i < count && !ferror_unlocked(out); i++) {
		if (i + 1 < count && !compare_lines(&lines[i], &lines[i + 1], &folder))
			lines[i + 1].weight += lines[i].weight;
		else if (percent_of(lines[i].weight, selection->whole) >= options->percent_limit)
			print_line(&folder, &lines[i], out);
	}
	if (options->intervals)
		fputc('\n', out);
	sites_deinit(&folder.sites);
	intern_deinit(&folder.words);
	return 0;
}
