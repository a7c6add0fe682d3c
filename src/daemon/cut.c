#include "daemon/cut.h"

#include "base/alloc.h"
#include "profile/merge.h"

struct cut *cut_new(struct profile *profile)
{
	struct cut *cut = xmalloc(sizeof(*cut));

	*cut = (struct cut){ .profile = profile, .holders = 1 };
	return cut;
}

struct cut *cut_hold(struct cut *cut)
{
	cut->holders++;
	return cut;
}

void cut_free(struct cut *cut)
{
	if (!cut || --cut->holders)
		return;
	profile_free(cut->profile);
	free(cut);
}

void cuts_clear(cut_list *cuts)
{
	vector_for_each(cut, cuts)
		cut_free(*cut);
	vector_deinit(cuts);
}

int cuts_add_up(const cut_list *cuts, struct profile **ret, struct error *err)
{
	auto_free(profile_merger) struct profile_merger *merger =
		profile_merger_new((struct merge_options){ 0 });

	vector_for_each(cut, cuts) {
		if (profile_merger_add(merger, (*cut)->profile, err) < 0)
			return -1;
	}
	*ret = profile_merger_finish(take(merger));
	return 0;
}

int cuts_join(cut_list *cuts, struct error *err)
{
	struct profile *sum;

	if (cuts->size == 1)
		return 0;
	if (cuts_add_up(cuts, &sum, err) < 0)
		return -1;
	cuts_clear(cuts);
	vector_push(cuts, cut_new(sum));
	return 0;
}

size_t cut_bytes(const struct cut *cut)
{
	return cut->profile->bytes;
}

uint64_t cut_samples(const struct cut *cut)
{
	uint64_t samples = 0;

	for (uint32_t i = 0; i < cut->profile->event_count; i++)
		samples += cut->profile->events[i].info.taken;
	return samples;
}
