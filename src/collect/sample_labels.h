/* From a sample's task and its record of labels to a label set of the aggregate. */
#pragma once

#include "collect/decoder.h"

/* One label as BPF sent it. */
struct sent_label {
	bool is_number;
	uint64_t number;
	const char *bytes; /* with a NUL after them, and maybe among them */
	size_t size;
};

/* The labels of one sample, as far as they have been decoded. */
struct label_draft {
	const struct decoder *decoder;
	pid_t pid;
	uint64_t stack_start; /* of a process with a context */
	const char *comm;     /* as the kernel had it */
	VECTOR(struct raw_label) labels;
};

/* These replace what the key had. An empty text removes it. */
void draft_text(struct label_draft *draft, const char *key, const char *text);
void draft_number(struct label_draft *draft, const char *key, int64_t number, const char *unit);
/* For a key that a program chose, which must not pass for one of ours. */
void draft_program_text(struct label_draft *draft, const char *key, const char *text);

struct label_kind {
	const char *key;
	const char *unit; /* of a number; NULL for LABEL_ID_UNIT */
	/* If set, it adds what the label stands for, instead. It must not wait for anything. */
	void (*decode)(struct label_draft *draft, const struct sent_label *label);
};

/* By enum label_key. */
extern const struct label_kind label_kinds[];

/* `record` is NULL for a sample that has only its task's labels. */
uint32_t decode_labels(const struct decoder *decoder, const struct task_identity *task,
		       uint32_t cpu, const struct record *record);
