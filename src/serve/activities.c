#include "serve/activities.h"

#include "base/alloc.h"
#include "base/intern.h"

#define MAX_BYTES (4 << 20)

struct key {
	uint64_t first, last;
};

struct activities {
	struct intern keys;
	VECTOR(byte_list) packed; /* by key */
	size_t bytes;
};

struct activities *activities_new(void)
{
	return xcalloc(1, sizeof(struct activities));
}

static void clear(struct activities *activities)
{
	intern_deinit(&activities->keys);
	vector_for_each(bytes, &activities->packed)
		vector_deinit(bytes);
	vector_deinit(&activities->packed);
}

void activities_free(struct activities *activities)
{
	clear(activities);
	free(activities);
}

static byte_list *find(const struct activities *activities, const struct piece *piece)
{
	struct key key = { piece->first, piece->last };
	uint32_t id;

	return !piece->is_digest && intern_find(&activities->keys, &key, sizeof(key), &id)
		       ? &activities->packed.items[id]
		       : NULL;
}

/* Takes the bytes. */
static void remember(struct activities *activities, const struct piece *piece, byte_list *bytes)
{
	intern_add(&activities->keys, &(struct key){ piece->first, piece->last },
		   sizeof(struct key));
	vector_push(&activities->packed, *bytes);
	activities->bytes += bytes->size;
	*bytes = (byte_list){ 0 };
}

void activities_keep(struct activities *activities, const piece_list *pieces)
{
	struct activities kept = { 0 };

	vector_for_each(piece, pieces) {
		byte_list *bytes = find(activities, piece);

		if (bytes)
			remember(&kept, piece, bytes);
	}
	clear(activities);
	*activities = kept;
}

bool activities_have(const struct activities *activities, const struct piece *piece)
{
	return piece->is_digest || find(activities, piece);
}

int activities_get(struct activities *activities, const struct store *store,
		   const struct piece *piece, Digest__Activity **ret, struct error *err)
{
	if (piece->is_digest)
		return activity_read(store, piece, ret, err);
	if (find(activities, piece)) {
		*ret = must_have(activity_unpack(find(activities, piece)));
		return 0;
	}

	auto_free(activity_builder) struct activity_builder *builder = activity_builder_new();
	auto_free(profile) struct profile *profile = NULL;
	auto_vector byte_list bytes = { 0 };

	if (store_read(store, piece, &profile, err) < 0)
		return -1;
	activity_add_profile(builder, profile, piece->span);
	activity_pack(builder, &bytes);
	*ret = must_have(activity_unpack(&bytes));
	if (activities->bytes < MAX_BYTES)
		remember(activities, piece, &bytes);
	return 0;
}
