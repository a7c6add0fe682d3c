#include "report/sites.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"

struct site_key {
	uint32_t mapping, function, line, inlined;
};

static struct report_site describe(const struct profile *profile,
				   const struct report_options *options, const struct site_key *key)
{
	const struct profile_mapping *mapping = &profile->mappings[key->mapping];
	const struct profile_function *function = &profile->functions[key->function];
	const char *preferred = options->demangle ? function->name : function->raw_name;
	const char *other = options->demangle ? function->raw_name : function->name;
	const char *symbol = name_or_unknown(*preferred ? preferred : other);
	/* A script's function may be inlined into another script's. */
	const char *path = mapping->kind == CODE_INTERPRETED && key->inlined && *function->file
				   ? function->file
				   : mapping->path;

	return (struct report_site){
		/* A marker is in no file, and must stay recognisable when only files are shown. */
		.dso = mapping->kind == CODE_MARKER ? symbol : name_or_unknown(basename(path)),
		.symbol = symbol,
		.file = function->file,
		.line = key->line,
		.kind = mapping->kind == CODE_INTERPRETED ? CODE_USER : mapping->kind,
		.language = mapping->language,
		.inlined = key->inlined,
	};
}

static void label_frames(struct sites *sites, const struct profile *profile,
			 const struct report_options *options, bool by_line, site_labeller *label,
			 void *context)
{
	auto_intern struct intern ids = INTERN_FIXED(struct site_key);
	auto_vector VECTOR(uint32_t) site_labels = { 0 };

	*sites = (struct sites){ .starts = xcalloc(profile->frame_count + 1UL, sizeof(uint32_t)) };
	vector_reserve(&sites->labels, profile->frame_count);
	for (uint32_t f = 0; f < profile->frame_count; f++) {
		const struct profile_frame *frame = &profile->frames[f];
		uint32_t shown = options->inline_frames ? frame->line_count : 1;

		for (uint32_t level = 0; level < shown; level++) {
			const struct profile_line *line =
				&frame->lines[frame->line_count - 1 - level];
			struct site_key key = { frame->mapping, line->function,
						by_line ? line->line : 0, level > 0 };
			uint32_t id = intern_add(&ids, &key, sizeof(key));

			if (id >= site_labels.size) {
				struct report_site site = describe(profile, options, &key);

				vector_push(&site_labels, label(&site, context));
			}
			vector_push(&sites->labels, site_labels.items[id]);
		}
		sites->starts[f + 1] = sites->labels.size;
	}
}

void sites_init(struct sites *sites, const struct profile *profile,
		const struct report_options *options, site_labeller *label, void *context)
{
	label_frames(sites, profile, options, false, label, context);
}

void sites_init_by_line(struct sites *sites, const struct profile *profile,
			const struct report_options *options, site_labeller *label, void *context)
{
	label_frames(sites, profile, options, true, label, context);
}

void sites_expand(const struct sites *sites, const struct profile *profile, uint32_t stack,
		  label_list *labels)
{
	labels->size = 0;
	for_each_node(node, profile, stack) {
		for (uint32_t site = sites->starts[node->value + 1];
		     site-- > sites->starts[node->value];)
			vector_push(labels, sites->labels.items[site]);
	}
	labels_reverse(labels->items, labels->size);
}

void sites_deinit(struct sites *sites)
{
	free(take(sites->starts));
	vector_deinit(&sites->labels);
}
