#include "runtime/python/labels.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "layouts/python.h"
#include "profile/labels.h"
#include "runtime/copied_code.h"

void python_decode_gil(struct label_draft *draft, const struct sent_label *label)
{
	static const char *const names[] = {
		[GIL_RELEASED] = "released", [GIL_HELD] = "held", [GIL_WAITING] = "waiting"
	};

	draft_text(draft, LABEL_GIL, names[label->number]);
}

/* The characters come with their NUL, whose size is their width. A Latin-1 text may be cut. */
static char *text_of(const struct sent_label *label)
{
	size_t zeros = 0;

	while (zeros < label->size && !label->bytes[label->size - 1 - zeros])
		zeros++;

	size_t width = zeros >= 4 ? 4 : zeros >= 2 ? 2 : 1;

	return text_of_characters(label->bytes, label->size - (zeros ? width : 0), width, !zeros);
}

void python_decode_thread(struct label_draft *draft, const struct sent_label *label)
{
	auto_mem char *name = label->is_number ? xstrdup("MainThread") : text_of(label);

	draft_text(draft, LABEL_THREAD, name);
}

void python_decode_task(struct label_draft *draft, const struct sent_label *label)
{
	auto_mem char *name =
		label->is_number ? xasprintf("Task-%" PRIu64, label->number) : text_of(label);

	draft_text(draft, LABEL_TASK, name);
}
