#include "collect/context_labels.h"

#include <stdio.h>

#include "base/cursor.h"
#include "label_sources.h"
#include "profile/labels.h"
#include "published/publishers.h"

void decode_process_context(struct label_draft *draft, const struct sent_label *label)
{
	struct publishers *publishers = draft->decoder->publishers;
	const struct process_context *context =
		publishers_lock_context(publishers, draft->pid, label->number);

	if (context && context->service)
		draft_text(draft, LABEL_SERVICE, context->service);
	publishers_unlock(publishers);
	draft->stack_start = label->number;
}

/* Zeros mean that there is none. */
static void add_id(struct label_draft *draft, const char *key, const uint8_t *bytes, size_t size)
{
	char text[2 * sizeof(((struct thread_context *)NULL)->trace_id) + 1] = "";

	for (size_t i = 0; i < 2 * size; i++)
		text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	if (text[strspn(text, "0")])
		draft_text(draft, key, text);
}

/* Returns false if any had to be left out. */
static bool add_attributes(struct label_draft *draft, const struct process_context *context,
			   struct cursor attributes)
{
	bool is_whole = true;

	while (attributes.next < attributes.end) {
		size_t index = cursor_fixed(&attributes, 1), length = cursor_fixed(&attributes, 1);
		char value[UINT8_MAX + 1];

		if (!cursor_skip(&attributes, length))
			break;
		*(char *)mempcpy(value, attributes.next - length, length) = '\0';
		/* Its key is newer than our copy of the list. */
		if (!context || index >= context->keys.size)
			is_whole = false;
		else
			draft_program_text(draft, context->keys.items[index], value);
	}
	return is_whole;
}

void decode_thread_context(struct label_draft *draft, const struct sent_label *label)
{
	const uint8_t *bytes = (const uint8_t *)label->bytes;
	struct publishers *publishers = draft->decoder->publishers;
	struct thread_context head;

	memcpy(&head, bytes, sizeof(head));

	bool is_whole = add_attributes(
		draft, publishers_lock_context(publishers, draft->pid, draft->stack_start),
		(struct cursor){ bytes + sizeof(head), bytes + label->size, false });

	publishers_unlock(publishers);
	if (!is_whole || sizeof(head) + head.size > label->size)
		draft_text(draft, LABEL_CUT, TRUNCATED_NAME);
	add_id(draft, LABEL_TRACE_ID, head.trace_id, sizeof(head.trace_id));
	add_id(draft, LABEL_SPAN_ID, head.span_id, sizeof(head.span_id));
}
