#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "profile/load.h"
#include "store/digests.h"
#include "store/directory.h"
#include "store/plan.h"
#include "store/times.h"

#define MAX_VANISHED 1000
/* Beyond this the digests are yet to be made, and the hours' sums are quicker. */
#define MAX_UNDIGESTED 200

int store_list(const struct store *store, struct span span, piece_list *ret, struct error *err)
{
	auto_vector piece_list all = { 0 };

	if (directory_list(store, false, &all, err) < 0)
		return -1;
	ret->size = 0;
	plan_query(&all, span, false, ret);
	return 0;
}

int store_list_digested(const struct store *store, struct span span, uint64_t longest_ns,
			piece_list *ret, struct error *err)
{
	auto_vector piece_list digests = { 0 };

	if (store_list(store, span, ret, err) < 0 ||
	    (longest_ns && digests_list(store, false, &digests, err) < 0))
		return -1;
	plan_with_digests(ret, &digests, longest_ns);
	return 0;
}

static int refuse_damaged(const char *path, const char *reason, struct error *err)
{
	return error_set(err, EBADMSG, "%s is damaged: %s", path, reason);
}

static int read_file(const struct store *store, const struct piece *piece, struct profile **ret,
		     struct error *err)
{
	struct piece_name name = piece_name(piece);
	auto_mem char *path = xasprintf("%s/%s", store->path, name.text);
	auto_close int fd =
		openat(store->fd, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	auto_free(profile) struct profile *profile = NULL;
	struct stat status;

	if (fd < 0 && (errno == ELOOP || errno == EIO || errno == EUCLEAN))
		return refuse_damaged(path, strerror(errno), err);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return refuse_damaged(path, "it is not a regular file", err);
	if (profile_read(fd, path, true, &profile, err) < 0)
		return err->code == ENOMEM || err->code == ENOTSUP
			       ? -1
			       : refuse_damaged(path, "it is not a whole profile", err);
	if ((profile->event_count ? profile->events[0].reported : 0) != piece->samples)
		return refuse_damaged(path, "it does not hold the samples that its name counts",
				      err);
	*ret = take(profile);
	return 0;
}

int store_read(const struct store *store, const struct piece *piece, struct profile **ret,
	       struct error *err)
{
	if (!read_file(piece->is_digest ? store->digests : store, piece, ret, err))
		return 0;
	if (piece->is_digest && (err->code == EBADMSG || err->code == ENOTSUP)) {
		digests_remove(store, piece);
		err->code = ENOENT;
	}
	return -1;
}

uint64_t coverage_recorded_ns(const struct coverage *coverage)
{
	uint64_t ns = coverage->span.end_ns - coverage->span.start_ns + coverage->repeated_ns;

	vector_for_each(gap, &coverage->gaps)
		ns -= gap->end_ns - gap->start_ns;
	return ns;
}

void coverage_deinit(struct coverage *coverage)
{
	vector_deinit(&coverage->gaps);
	vector_deinit(&coverage->unreadable);
}

int compare_spans(const void *a, const void *b)
{
	return compare_numbers(((const struct span *)a)->start_ns,
			       ((const struct span *)b)->start_ns);
}

static void measure(span_list *spans, struct coverage *coverage)
{
	struct span *whole = &coverage->span;

	vector_sort(spans, compare_spans);
	*whole = (struct span){ spans->items[0].start_ns, spans->items[0].start_ns };
	vector_for_each(span, spans) {
		if (span->start_ns > whole->end_ns)
			vector_push(&coverage->gaps,
				    (struct span){ whole->end_ns, span->start_ns });
		else
			coverage->repeated_ns += MIN(span->end_ns, whole->end_ns) - span->start_ns;
		whole->end_ns = MAX(whole->end_ns, span->end_ns);
	}
}

/* A load that goes on from a new listing whenever the daemon takes a file from under it. */
struct load {
	const struct store *store;
	struct span span;
	const struct load_limits *limits;
	piece_list all, digests, damaged;
	struct profile_merger *merger;
	span_list added;
	size_t digests_added;
	uint64_t last_added; /* a window's number */
	unsigned int vanished;
};

static void load_deinit(struct load *load)
{
	vector_deinit(&load->all);
	vector_deinit(&load->digests);
	vector_deinit(&load->damaged);
	vector_deinit(&load->added);
	profile_merger_free(load->merger);
}

static void start_over(struct load *load)
{
	profile_merger_free(load->merger);
	load->merger = profile_merger_new(load->limits->merge);
	load->added.size = load->digests_added = 0;
	load->last_added = 0;
}

static void mark_damaged(piece_list *all, const struct piece *damaged)
{
	vector_for_each(piece, all) {
		if (piece->first == damaged->first && piece->last == damaged->last &&
		    piece->tier == damaged->tier)
			piece->damaged = true;
	}
}

static int list_pieces(struct load *load, struct error *err)
{
	if (directory_list(load->store, false, &load->all, err) < 0 ||
	    (load->limits->use_digests &&
	     digests_list(load->store, false, &load->digests, err) < 0))
		return -1;
	vector_for_each(piece, &load->damaged)
		mark_damaged(&load->all, piece);
	return 0;
}

static int add_piece(struct load *load, const struct piece *piece, struct error *err)
{
	auto_free(profile) struct profile *profile = NULL;

	if (store_read(load->store, piece, &profile, err) < 0 ||
	    profile_merger_add(load->merger, profile, err) < 0)
		return -1;
	vector_push(&load->added, piece->span);
	load->last_added = piece->last;
	load->digests_added += piece->is_digest;
	return 0;
}

static void make_plan(const struct load *load, piece_list *chosen)
{
	size_t undigested = 0;

	plan_query(&load->all, load->span, !load->digests.size, chosen);
	plan_with_digests(chosen, &load->digests, UINT64_MAX);
	vector_for_each(piece, chosen)
		undigested += !piece->is_digest && piece->tier != TIER_WINDOW;
	if (undigested > MAX_UNDIGESTED) {
		chosen->size = 0;
		plan_query(&load->all, load->span, true, chosen);
		plan_with_digests(chosen, &load->digests, UINT64_MAX);
	}
}

/* Returns 1 if the plan has to be made again. */
static int follow_plan(struct load *load, struct error *err)
{
	auto_vector piece_list chosen = { 0 };

	make_plan(load, &chosen);
	vector_for_each(piece, &chosen) {
		if (piece->last <= load->last_added)
			continue;
		if (piece->first <= load->last_added) {
			start_over(load);
			return 1;
		}
		if (load->limits->check &&
		    load->limits->check(load->limits->context, profile_merger_bytes(load->merger),
					err) < 0)
			return -1;
		if (!add_piece(load, piece, err))
			continue;
		if (err->code == ENOENT && load->vanished++ < MAX_VANISHED)
			return list_pieces(load, err) ?: 1;
		/* The parts of a sum in a newer format may still be in ours. */
		if (err->code != EBADMSG && !(err->code == ENOTSUP && piece->tier == TIER_HOUR))
			return -1;
		vector_push(&load->damaged, *piece);
		mark_damaged(&load->all, piece);
		return 1;
	}
	return 0;
}

static int refuse_empty(const struct load *load, struct error *err)
{
	if (load->damaged.size)
		return error_set(err, ENODATA,
				 "all the history of that span is damaged, such as %s/%s",
				 load->store->path, piece_name(load->damaged.items).text);
	if (!load->all.size)
		return error_set(err, ENODATA,
				 "the store %s is empty: wait for the daemon's first window",
				 load->store->path);
	return error_set(err, ENODATA,
			 "the store %s has nothing in that span: its history runs from %s",
			 load->store->path, span_text(pieces_extent(&load->all)).text);
}

int store_load(const struct store *store, struct span span, struct profile **ret,
	       struct coverage *coverage, struct error *err)
{
	return store_load_within(store, span, &(struct load_limits){ 0 }, ret, coverage, err);
}

int store_load_within(const struct store *store, struct span span, const struct load_limits *limits,
		      struct profile **ret, struct coverage *coverage, struct error *err)
{
	__attribute__((cleanup(load_deinit))) struct load load = { .store = store,
								   .span = span,
								   .limits = limits };
	int result = list_pieces(&load, err) ?: 1;

	start_over(&load);
	while (result > 0)
		result = follow_plan(&load, err);
	if (result < 0)
		return -1;
	if (!load.added.size)
		return refuse_empty(&load, err);

	*coverage = (struct coverage){ .digests = load.digests_added };
	measure(&load.added, coverage);
	/* A damaged sum costs only time. */
	vector_for_each(piece, &load.damaged) {
		if (piece->tier != TIER_HOUR)
			vector_push(&coverage->unreadable, *piece);
	}
	*ret = profile_merger_finish(take(load.merger));
	return 0;
}

struct span span_in_both(const struct profile *a, const struct profile *b)
{
	struct span both = { MAX(a->start_time_ns, b->start_time_ns),
			     MIN(a->start_time_ns + a->duration_ns,
				 b->start_time_ns + b->duration_ns) };

	/* Neighbouring windows meet only to within the clocks' drift. */
	return both.end_ns > both.start_ns + MIN(a->duration_ns, b->duration_ns) / 100
		       ? both
		       : (struct span){ 0 };
}
