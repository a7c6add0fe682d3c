#include "collect/sample_labels.h"

#include <string.h>

#include "base/alloc.h"
#include "label_keys.h"
#include "profile/labels.h"

#define MOST_LABELS (MAX_LABELS / 2)
#define PROGRAM_PREFIX "app."

static uint32_t text_id(const struct label_draft *draft, const char *text)
{
	return intern_add_string(&draft->decoder->aggregate->texts, text);
}

static void remove_key(struct label_draft *draft, uint32_t key)
{
	size_t kept = 0;

	vector_for_each(label, &draft->labels) {
		if (label->key != key)
			draft->labels.items[kept++] = *label;
	}
	draft->labels.size = kept;
}

static void add(struct label_draft *draft, struct raw_label label)
{
	if (draft->labels.size >= MOST_LABELS)
		label = (struct raw_label){ text_id(draft, LABEL_CUT), RAW_TEXT,
					    text_id(draft, TRUNCATED_NAME) };
	remove_key(draft, label.key);
	vector_push(&draft->labels, label);
}

void draft_text(struct label_draft *draft, const char *key, const char *text)
{
	if (*text)
		add(draft,
		    (struct raw_label){ text_id(draft, key), RAW_TEXT, text_id(draft, text) });
	else
		remove_key(draft, text_id(draft, key));
}

void draft_number(struct label_draft *draft, const char *key, int64_t number, const char *unit)
{
	add(draft, (struct raw_label){ text_id(draft, key), text_id(draft, unit), number });
}

void draft_program_text(struct label_draft *draft, const char *key, const char *text)
{
	auto_mem char *renamed =
		is_reserved_label(key) ? xasprintf(PROGRAM_PREFIX "%s", key) : NULL;

	if (*key)
		draft_text(draft, renamed ?: key, text);
}

static void decode_one(struct label_draft *draft, const struct label_header *header)
{
	const struct label_kind *kind = &label_kinds[header->key];
	const char *key_at = (const char *)(header + 1);
	char key[LABEL_KEY_BYTES + 1], value[LABEL_VALUE_BYTES + 1];
	struct sent_label label = { header->is_number, 0, value, header->value_bytes };

	*(char *)mempcpy(key, key_at, header->key_bytes) = '\0';
	*(char *)mempcpy(value, key_at + in_whole_words(header->key_bytes), label.size) = '\0';
	if (label.is_number)
		memcpy(&label.number, value, sizeof(label.number));
	if (header->key == KEY_SPELLED)
		draft_program_text(draft, key, value);
	else if (kind->decode)
		kind->decode(draft, &label);
	else if (label.is_number)
		draft_number(draft, kind->key, label.number, kind->unit ?: LABEL_ID_UNIT);
	else
		draft_text(draft, kind->key, value);
}

static void decode_record(struct label_draft *draft, const struct record *record)
{
	for (size_t at = sizeof(*record); at < record->size;) {
		const struct label_header *header = (const void *)((const char *)record + at);

		decode_one(draft, header);
		at += sizeof(*header) + in_whole_words(header->key_bytes) +
		      in_whole_words(header->value_bytes);
	}
}

uint32_t decode_labels(const struct decoder *decoder, const struct task_identity *task,
		       uint32_t cpu, const struct record *record)
{
	struct label_draft draft = { .decoder = decoder, .pid = task->pid };
	char comm[sizeof(task->comm)] = "";

	memcpy(comm, task->comm, sizeof(comm) - 1);
	draft.comm = comm;
	draft_number(&draft, LABEL_PID, task->pid, LABEL_ID_UNIT);
	draft_number(&draft, LABEL_TID, task->tid, LABEL_ID_UNIT);
	draft_number(&draft, LABEL_CPU, cpu, LABEL_ID_UNIT);
	draft_text(&draft, LABEL_COMM, comm);
	draft_text(&draft, LABEL_CGROUP, cgroups_path(decoder->cgroups, task->cgroup, task->tid));
	if (record)
		decode_record(&draft, record);

	uint32_t set = aggregate_labels(decoder->aggregate, draft.labels.items, draft.labels.size);

	vector_deinit(&draft.labels);
	return set;
}
