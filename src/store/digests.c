#include "store/digests.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "store/directory.h"

#define DIRECTORY "digests"
#define MAX_ACTIVITY_BYTES (64 << 20)

int digests_open(struct store *store, bool make, struct error *err)
{
	if (make && mkdirat(store->fd, DIRECTORY, 0700) < 0 && errno != EEXIST)
		return error_from_errno(err, "cannot create %s/" DIRECTORY, store->path);

	int fd = openat(store->fd, DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return make ? error_from_errno(err, "cannot open %s/" DIRECTORY, store->path) : 0;
	store->digests = xmalloc(sizeof(*store->digests));
	*store->digests = (struct store){ xasprintf("%s/" DIRECTORY, store->path), fd, NULL };
	return 0;
}

static char *activity_name(const struct piece *digest)
{
	return xasprintf("%s.activity", piece_name(digest).text);
}

static uint64_t activity_bytes(const struct store *store, const struct piece *digest)
{
	auto_mem char *name = activity_name(digest);

	return directory_file_bytes(store->digests, name);
}

int digests_list(const struct store *store, bool with_sizes, piece_list *ret, struct error *err)
{
	ret->size = 0;
	if (store->digests && directory_list(store->digests, with_sizes, ret, err) < 0)
		return -1;
	vector_for_each(digest, ret) {
		uint64_t bytes = with_sizes ? activity_bytes(store, digest) : 0;

		digest->is_digest = true;
		digest->damaged |= with_sizes && !bytes;
		digest->bytes += bytes;
	}
	return 0;
}

/* Only the outline is listed, so it comes first and goes last: no crash leaves a file unseen. */
int digests_put(const struct store *store, struct piece *digest, const struct profile *outline,
		const byte_list *activity, struct error *err)
{
	auto_mem char *name = activity_name(digest);

	if (directory_put(store->digests, digest, outline, err) < 0)
		return -1;
	if (directory_put_bytes(store->digests, name, activity, err) < 0) {
		digests_remove(store, digest);
		return -1;
	}
	digest->bytes += activity_bytes(store, digest);
	return 0;
}

int digests_read_activity(const struct store *store, const struct piece *digest, byte_list *ret,
			  struct error *err)
{
	auto_mem char *name = activity_name(digest);
	auto_close int fd =
		openat(store->digests->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "cannot open %s/%s", store->digests->path, name);
	vector_resize(ret, MIN(status.st_size, MAX_ACTIVITY_BYTES));
	if (read(fd, ret->items, ret->size) != status.st_size)
		return error_set(err, EBADMSG, "%s/%s is damaged", store->digests->path, name);
	return 0;
}

void digests_remove(const struct store *store, const struct piece *digest)
{
	auto_mem char *name = activity_name(digest);

	unlinkat(store->digests->fd, name, 0);
	unlinkat(store->digests->fd, piece_name(digest).text, 0);
}
