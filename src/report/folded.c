/* Folded stacks. Lines are sorted and merged as references to stacks; their text is never held. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/language.h"
#include "report/formats.h"
#include "report/histogram.h"

#define NO_WORD UINT32_MAX

struct folder {
	const struct profile *profile;
	bool shows_languages;
	struct intern words;  /* names as they are printed */
	struct sites sites;   /* labelled with words */
	label_list frames[2]; /* for the cursors of two lines, leaf first */
};

struct folded_line {
	uint32_t comm; /* a word, or NO_WORD */
	uint32_t stack;
	uint64_t weight;
};

/* Yields a line's words from the root. */
struct word_cursor {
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

static const char *suffix_of(const struct report_site *site, bool shows_languages)
{
	if (site->inlined)
		return "_[i]";
	if (site->kind == CODE_KERNEL)
		return "_[k]";
	if (site->language && shows_languages)
		return language_suffixes[site->language];
	/* JavaScript has the mark that a perf map would give it. */
	return site->kind == CODE_JIT || site->language == LANGUAGE_JAVASCRIPT ? "_[j]" : "";
}

static uint32_t word_of_site(const struct report_site *site, void *context)
{
	struct folder *folder = context;
	auto_mem char *name = without_separators(site->symbol);
	auto_mem char *word = xasprintf("%s%s", name, suffix_of(site, folder->shows_languages));

	join_final_number(word);
	return intern_add_string(&folder->words, word);
}

/* The command, and a frame for each label that is a sort key. */
static uint32_t word_of_task(const struct profile *profile, uint32_t set,
			     const struct report_options *options, struct intern *words)
{
	const char *comm = label_text(profile, set, LABEL_COMM);
	auto_mem char *word = NULL;

	/* A profile that knows nothing of tasks gets no invented root. */
	if (*comm || label_id(profile, set, LABEL_PID) != TASK_UNKNOWN)
		word = without_separators(name_or_unknown(comm));
	for (unsigned int i = 0; i < options->key_count; i++) {
		const char *key = sort_key_open_label(options, options->keys[i]);
		char digits[LABEL_DIGITS];

		if (!key)
			continue;

		auto_mem char *pair =
			xasprintf("%s=%s", key, label_value(profile, set, key, digits));
		auto_mem char *frame = without_separators(pair), *before = word;

		word = xasprintf("%s%s%s", before ?: "", before ? ";" : "", frame);
	}
	return word ? intern_add_string(words, word) : NO_WORD;
}

static struct word_cursor cursor_at_root(const struct folder *folder,
					 const struct folded_line *line, label_list *frames)
{
	frames->size = 0;
	for_each_node(node, folder->profile, line->stack)
		vector_push(frames, node->value);
	return (struct word_cursor){ &line->comm, &line->comm + (line->comm != NO_WORD),
				     frames->items, frames->size };
}

/* Most of two neighbouring lines is the same nodes, which need no visit. */
static void start_where_they_part(struct folder *folder, const struct folded_line *left,
				  const struct folded_line *right, struct word_cursor *a,
				  struct word_cursor *b)
{
	uint32_t nodes[2] = { left->stack, right->stack };
	label_list *frames = folder->frames;

	if (left->comm != right->comm) {
		*a = cursor_at_root(folder, left, &frames[0]);
		*b = cursor_at_root(folder, right, &frames[1]);
		return;
	}
	frames[0].size = frames[1].size = 0;
	while (nodes[0] != nodes[1]) {
		/* The higher id cannot be the other's ancestor. NO_NODE wraps to the lowest. */
		bool side = nodes[1] + 1 > nodes[0] + 1;
		struct tree_node node = folder->profile->nodes[nodes[side]];

		vector_push(&frames[side], node.value);
		nodes[side] = node.parent;
	}
	*a = (struct word_cursor){ .frames = frames[0].items, .frames_left = frames[0].size };
	*b = (struct word_cursor){ .frames = frames[1].items, .frames_left = frames[1].size };
}

static inline bool cursor_at_end(const struct word_cursor *cursor)
{
	return cursor->word == cursor->words_end && !cursor->frames_left;
}

static inline uint32_t cursor_next(struct word_cursor *cursor, const struct sites *sites)
{
	if (cursor->word == cursor->words_end) {
		uint32_t frame = cursor->frames[--cursor->frames_left];

		cursor->word = sites->labels.items + sites->starts[frame];
		cursor->words_end = sites->labels.items + sites->starts[frame + 1];
	}
	return *cursor->word++;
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
	struct folder *folder = context;
	struct word_cursor a, b;

	start_where_they_part(folder, left, right, &a, &b);
	for (;;) {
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

/* In the tree's order, which is most of the sorting. The sort joins what stays apart here. */
static struct folded_line *collect_lines(struct folder *folder, const struct selection *selection,
					 const struct report_options *options, size_t *count)
{
	const struct profile *profile = folder->profile;
	auto_mem uint32_t *order =
		samples_in_tree_order(profile, selection->samples.items, selection->samples.size);
	auto_mem uint32_t *comms = xcalloc(profile->label_set_count, sizeof(*comms));
	struct folded_line *lines = xcalloc(selection->samples.size, sizeof(*lines)), *end = lines;

	for (uint32_t i = 0; i < profile->label_set_count; i++)
		comms[i] = word_of_task(profile, i, options, &folder->words);
	for (size_t i = 0; i < selection->samples.size; i++) {
		const struct profile_sample *sample = &selection->samples.items[order[i]];

		if (end == lines || end[-1].stack != sample->stack ||
		    end[-1].comm != comms[sample->labels])
			*end++ = (struct folded_line){ comms[sample->labels], sample->stack, 0 };
		end[-1].weight += sample->weight;
	}
	*count = end - lines;
	return lines;
}

static void print_line(struct folder *folder, const struct folded_line *line, FILE *out)
{
	for (struct word_cursor cursor = cursor_at_root(folder, line, folder->frames);
	     !cursor_at_end(&cursor);) {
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
	struct folder folder = { .profile = profile,
				 .shows_languages = report_has_key(options, SORT_LANGUAGE) };
	const struct profile_event *event;

	if (report_find_event(profile, options->event, &event, err) < 0)
		return -1;
	sites_init(&folder.sites, profile, options, word_of_site, &folder);

	auto_free(selection) struct selection *selection = selection_new(profile, event, options);
	size_t count;
	auto_mem struct folded_line *lines = collect_lines(&folder, selection, options, &count);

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
	vector_deinit(&folder.frames[0]);
	vector_deinit(&folder.frames[1]);
	return 0;
}
