/* What the labels that BPF adds become in a profile. */
#include "label_keys.h"

#include <string.h>

#include "collect/context_labels.h"
#include "profile/labels.h"
#include "runtime/jvm/jvm.h"
#include "runtime/python/labels.h"
#include "source/labels.h"

static void decode_cut(struct label_draft *draft,
		       const struct sent_label *label __attribute__((unused)))
{
	draft_text(draft, LABEL_CUT, TRUNCATED_NAME);
}

static void decode_arguments(struct label_draft *draft, const struct sent_label *label)
{
	char text[LABEL_VALUE_BYTES + sizeof("...")];
	size_t length = label->size;
	bool is_cut = length == LABEL_VALUE_BYTES && label->bytes[length - 1];

	/* Programs pad their titles with either. */
	while (length && (!label->bytes[length - 1] || label->bytes[length - 1] == ' '))
		length--;
	for (size_t i = 0; i < length; i++)
		text[i] = label->bytes[i] ?: ' ';
	stpcpy(text + length, is_cut ? "..." : "");
	draft_text(draft, LABEL_CMDLINE, text);
}

/* What follows its NUL is the environment. */
static void decode_title(struct label_draft *draft, const struct sent_label *label)
{
	decode_arguments(
		draft, &(struct sent_label){ .bytes = label->bytes, .size = strlen(label->bytes) });
}

const struct label_kind label_kinds[LABEL_KEY_COUNT] = {
	[KEY_CUT] = { .decode = decode_cut },
	[KEY_ARGUMENTS] = { .decode = decode_arguments },
	[KEY_TITLE] = { .decode = decode_title },
	[KEY_PROCESS_CONTEXT] = { .decode = decode_process_context },
	[KEY_THREAD_CONTEXT] = { .decode = decode_thread_context },
	[KEY_WAIT] = { .decode = decode_wait },
	[KEY_LOCK] = { .key = LABEL_LOCK, .unit = LABEL_ADDRESS_UNIT },
	[KEY_LOCK_PLACE] = { .decode = decode_lock_place },
	[KEY_DATA] = { .decode = decode_data },
	[KEY_LATENCY] = { .key = LABEL_LATENCY, .unit = "nanoseconds" },
	[KEY_SITE] = { .key = LABEL_SITE },
	[KEY_JVM_THREAD] = { .decode = jvm_decode_thread },
	[KEY_PYTHON_GIL] = { .decode = python_decode_gil },
	[KEY_PYTHON_THREAD] = { .decode = python_decode_thread },
	[KEY_PYTHON_TASK] = { .decode = python_decode_task },
};
