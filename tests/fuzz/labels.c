/* What programs publish about themselves, and the ranges of --time. */
#include "base/alloc.h"
#include "collect/context_labels.h"
#include "label_sources.h"
#include "published/go_labels.h"
#include "published/publishers.h"
#include "published/tls.h"
#include "report/time_ranges.h"
#include "targets.h"

bool fuzz_process_context(const uint8_t *data, size_t size)
{
	auto_free(process_context) struct process_context *context =
		process_context_parse(data, size);

	vector_for_each(key, &context->keys)
		has_text(*key);
	return context->service && has_text(context->service) && context->has_threads &&
	       context->keys.size;
}

bool fuzz_thread_context(const uint8_t *data, size_t size)
{
	if (size < sizeof(struct thread_context))
		return false;

	struct aggregate aggregate;
	struct decoder decoder = { .aggregate = &aggregate, .publishers = publishers_new(NULL) };
	struct label_draft draft = { .decoder = &decoder };

	aggregate_init(&aggregate);
	decode_thread_context(&draft,
			      &(struct sent_label){ .bytes = (const char *)data, .size = size });

	bool has_labels = draft.labels.size;

	vector_deinit(&draft.labels);
	aggregate_deinit(&aggregate);
	publishers_free(decoder.publishers);
	return has_labels;
}

/* The file's bytes also serve as the process's memory. */
bool fuzz_publisher(const uint8_t *data, size_t size)
{
	auto_close int fd = file_of(data, size);
	auto_free(elf_file) struct elf_file *elf = elf_file_new(fd);

	if (!elf)
		return false;
	go_label_layout(go_minor_version(elf));
	tls_in_library(&(struct loaded_library){ .elf = elf, .memory_fd = fd }, "context");
	return tls_in_program(elf, "context").is_known;
}

bool fuzz_time_ranges(const uint8_t *data, size_t size)
{
	auto_mem char *text = text_of(data, size);
	const struct profile empty = { .duration_ns = 10000000000, .slicing.quantum_ns = 1000000 };
	struct error err;
	bool is_valid = !time_ranges_check(text, true, &err);

	for (int side = 0; side < 2 && is_valid; side++) {
		auto_free(profile) struct profile *part = NULL;

		report_view_time_of_side(&empty, &(struct report_options){ .time_ranges = text },
					 side, &part, &err);
		assert(!part || part->duration_ns <= empty.duration_ns);
	}
	return is_valid;
}
