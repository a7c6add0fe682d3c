#include "digest/digester.h"

#include <errno.h>
#include <malloc.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "digest/activity.h"
#include "digest/reduced.h"
#include "profile/fold.h"
#include "store/digests.h"
#include "store/plan.h"

/* Of an outline, in memory. A day is read from about forty. */
#define OUTLINE_BYTES (512 << 10)
#define OUTLINE_VALUES 100
/* Far more than is kept, so that the order of the parts hardly decides what is folded. */
#define SUM_BYTES (4 << 20)

struct draft {
	struct profile_merger *outline;
	struct activity_builder *activity;
};

static void draft_deinit(struct draft *draft)
{
	profile_merger_free(draft->outline);
	activity_builder_free(draft->activity);
}

static int add_part(struct draft *draft, const struct store *store, const struct piece *part,
		    struct error *err)
{
	auto_free(profile) struct profile *profile = NULL;
	auto_activity Digest__Activity *activity = NULL;

	if (store_read(store, part, &profile, err) < 0 ||
	    (part->is_digest && activity_read(store, part, &activity, err) < 0))
		return -1;
	if (activity)
		activity_add(draft->activity, activity);
	else
		activity_add_profile(draft->activity, profile, part->span);
	return reduced_add(draft->outline, profile, OUTLINE_VALUES, err);
}

/* Each part has brought its own busiest values, so they are chosen once more. */
static int finish_outline(struct draft *draft, struct profile **ret, struct error *err)
{
	auto_free(profile) struct profile *sum = profile_merger_finish(take(draft->outline));
	auto_mem uint64_t *folded = xcalloc(sum->event_count, sizeof(*folded));

	draft->outline = profile_merger_new((struct merge_options){ 0 });
	if (reduced_add(draft->outline, sum, OUTLINE_VALUES, err) < 0)
		return -1;
	profile_free(sum);
	sum = profile_merger_finish(take(draft->outline));
	*ret = sum->bytes > OUTLINE_BYTES
		       ? profile_builder_finish(profile_fold(sum, OUTLINE_BYTES, folded))
		       : take(sum);
	return 0;
}

/* Returns 1 if a part cannot be read: the digest then waits for a later listing. */
static int make_digest(struct history_writer *writer, struct piece *digest, const piece_list *parts,
		       struct error *err)
{
	__attribute__((cleanup(draft_deinit))) struct draft draft = {
		profile_merger_new((struct merge_options){ .max_bytes = SUM_BYTES }),
		activity_builder_new(),
	};
	auto_free(profile) struct profile *outline = NULL;
	auto_vector byte_list activity = { 0 };

	vector_for_each(part, parts) {
		if (history_writer_is_stopping(writer))
			return 1;
		if (!add_part(&draft, history_writer_store(writer), part, err))
			continue;
		if (err->code == EBADMSG)
			return history_writer_set_aside(writer, part, err) ?: 1;
		return err->code == ENOENT || err->code == ENOTSUP ? 1 : -1;
	}
	if (finish_outline(&draft, &outline, err) < 0)
		return -1;
	activity_pack(draft.activity, &activity);
	return history_writer_add_digest(writer, digest, outline, &activity, err);
}

int digest_history(struct history_writer *writer, uint64_t deadline_ns, struct error *err)
{
	const struct store *store = history_writer_store(writer);
	auto_vector piece_list pieces = { 0 }, digests = { 0 }, due = { 0 }, parts = { 0 };

	if (!history_writer_makes_digests(writer))
		return 0;
	if (store_list(store, ALL_TIME, &pieces, err) < 0 ||
	    digests_list(store, false, &digests, err) < 0)
		return -1;
	plan_digests(&pieces, &digests, &due);
	vector_for_each(digest, &due) {
		if (monotonic_ns() > deadline_ns || history_writer_is_stopping(writer))
			break;
		parts.size = 0;
		vector_for_each(piece, &pieces) {
			if (piece_holds(digest, piece))
				vector_push(&parts, *piece);
		}
		plan_with_digests(&parts, &digests, UINT64_MAX);

		int result = make_digest(writer, digest, &parts, err);

		malloc_trim(0);
		if (result < 0)
			return -1;
		if (!result) {
			vector_push(&digests, *digest);
			pieces_sort(&digests);
		}
	}
	return 0;
}
