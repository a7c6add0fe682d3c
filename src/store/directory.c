#include "store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/save.h"

#define VERSION_FILE "version"
#define VERSION_PREFIX "bpfprof store "
#define STORE_VERSION 1
#define LOCK_FILE "lock"
/* Each writing thread has its own, so a crash leaves at most these behind. */
#define WINDOW_DRAFT "draft-window"
#define SUM_DRAFT "draft-sum"

#define MAX_LISTINGS 100

void store_free(struct store *store)
{
	if (!store)
		return;
	if (store->digests) {
		cleanup_fd(&store->digests->fd);
		free(store->digests->path);
		free(store->digests);
	}
	cleanup_fd(&store->fd);
	free(store->path);
	free(store);
}

/* Everything else goes through the descriptor, so the path cannot be turned elsewhere later. */
static int open_trusted(const char *path, bool to_write, struct store **ret, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 && errno == EACCES)
		return error_set(
			err, EACCES,
			"cannot open the store %s: it is private, so run as its owner, or start the daemon with --store-group",
			path);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "cannot open the store %s", path);
	if (status.st_uid != geteuid() && (to_write || status.st_uid))
		return error_set(err, EPERM,
				 "the store %s belongs to user %u, who could change it under us: "
				 "run as that user, or use a directory of your own",
				 path, status.st_uid);
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return error_set(err, EPERM,
				 "other users can write to the store %s: use a directory of its "
				 "own, with mode 700",
				 path);
	*ret = xmalloc(sizeof(**ret));
	**ret = (struct store){ xstrdup(path), take_fd(fd), NULL };
	return 0;
}

static int check_version(const struct store *store, struct error *err)
{
	auto_close int fd =
		openat(store->fd, VERSION_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	char text[64] = "";

	if (fd < 0 && errno == ENOENT)
		return error_set(
			err, ENOENT,
			"%s is not a store: give the directory of 'bpfprof daemon --store'",
			store->path);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return error_from_errno(err, "cannot read %s/" VERSION_FILE, store->path);

	bool ours = starts_with(text, VERSION_PREFIX);
	long version = ours ? strtol(text + strlen(VERSION_PREFIX), NULL, 10) : 0;

	if (version > STORE_VERSION)
		return error_set(err, ENOTSUP,
				 "the store %s has version %ld, and this bpfprof knows only up to "
				 "%d: use a newer bpfprof",
				 store->path, version, STORE_VERSION);
	if (version < 1)
		return error_set(err, EBADMSG,
				 "%s/" VERSION_FILE " is damaged or not ours: if this is a store, "
				 "it should read '" VERSION_PREFIX "%d'",
				 store->path, STORE_VERSION);
	return 0;
}

int store_open(const char *path, struct store **ret, struct error *err)
{
	auto_free(store) struct store *store = NULL;

	if (open_trusted(path, false, &store, err) < 0 || check_version(store, err) < 0)
		return -1;
	*ret = take(store);
	return 0;
}

#define SHARED_FILE_MODE 0640
/* New files get the directory's group. */
#define SHARED_DIRECTORY_MODE (S_ISGID | 0750)

/* With a position of its own, since threads list at the same time. */
static DIR *open_listing(const struct store *store)
{
	int fd = openat(store->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : must_have(fdopendir(fd));
}

static FILE *open_draft(const struct store *store, const char *draft)
{
	unlinkat(store->fd, draft, 0);

	int fd = openat(store->fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct stat directory;

	if (fd >= 0 && !fstat(store->fd, &directory) && directory.st_mode & S_IRGRP)
		fchmod(fd, SHARED_FILE_MODE);
	return fd < 0 ? NULL : must_have(fdopen(fd, "w"));
}

static int publish(const struct store *store, FILE *file, const char *draft, const char *name,
		   struct error *err)
{
	if (fflush(file) || ferror(file) || fsync(fileno(file)) < 0 ||
	    renameat(store->fd, draft, store->fd, name) < 0) {
		error_fill_errno(err, "cannot write to the store %s", store->path);
		unlinkat(store->fd, draft, 0);
		return -1;
	}
	if (fsync(store->fd) < 0) {
		error_fill_errno(err, "cannot write to the store %s", store->path);
		unlinkat(store->fd, name, 0);
		return -1;
	}
	return 0;
}

/* We make the directory private and delete from it, so it must not be in other use. */
static int check_unused(const struct store *store, struct error *err)
{
	static const char *const harmless[] = { ".", "..", "lost+found", LOCK_FILE, WINDOW_DRAFT };
	auto_closedir DIR *listing = open_listing(store);

	if (!listing)
		return error_from_errno(err, "cannot list %s", store->path);
	for (struct dirent *entry; (entry = readdir(listing));) {
		size_t i = 0;

		while (i < ARRAY_SIZE(harmless) && strcmp(entry->d_name, harmless[i]) != 0)
			i++;
		if (i == ARRAY_SIZE(harmless))
			return error_set(err, ENOTEMPTY,
					 "%s holds other files and is not a store: give a new or "
					 "empty directory",
					 store->path);
	}
	return 0;
}

static int take_lock(const struct store *store, int *lock_fd, struct error *err)
{
	auto_close int fd =
		openat(store->fd, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB)) {
		*lock_fd = take_fd(fd);
		return 0;
	}
	if (errno == EWOULDBLOCK)
		return error_set(err, EBUSY,
				 "another daemon is writing to the store %s: stop it, or give "
				 "another directory",
				 store->path);
	return error_from_errno(err, "cannot lock the store %s", store->path);
}

static int write_version(const struct store *store, struct error *err)
{
	auto_fclose FILE *file = open_draft(store, WINDOW_DRAFT);

	if (!file)
		return error_from_errno(err, "cannot write to the store %s", store->path);
	fprintf(file, VERSION_PREFIX "%d\n", STORE_VERSION);
	if (publish(store, file, WINDOW_DRAFT, VERSION_FILE, err) < 0)
		return -1;

	/* The directory's own name must last too. Not everyone may read its parent. */
	auto_close int parent = openat(store->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (parent >= 0)
		fsync(parent);
	return 0;
}

int directory_claim(const char *path, struct store **ret, int *lock_fd, struct error *err)
{
	auto_free(store) struct store *store = NULL;
	auto_close int lock = -1;

	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_from_errno(err, "cannot create the store %s", path);
	if (open_trusted(path, true, &store, err) < 0)
		return -1;

	bool is_new = check_version(store, err) < 0;

	if ((is_new && (err->code != ENOENT || check_unused(store, err) < 0)) ||
	    take_lock(store, &lock, err) < 0)
		return -1;
	unlinkat(store->fd, WINDOW_DRAFT, 0);
	unlinkat(store->fd, SUM_DRAFT, 0);
	/* A killed daemon may have named a sum without syncing, and we will remove its parts. */
	if (fchmod(store->fd, 0700) < 0 || fsync(store->fd) < 0)
		return error_from_errno(err, "cannot write to the store %s", path);
	if (is_new && write_version(store, err) < 0)
		return -1;
	*lock_fd = take_fd(lock);
	*ret = take(store);
	return 0;
}

int store_share(const struct store *store, gid_t group, struct error *err)
{
	auto_closedir DIR *listing = open_listing(store);
	bool is_shared = listing && !fchown(store->fd, -1, group);
	struct piece piece;

	for (struct dirent *entry; is_shared && (entry = readdir(listing));) {
		if (!piece_parse_name(entry->d_name, &piece) &&
		    strcmp(entry->d_name, VERSION_FILE) != 0)
			continue;

		auto_close int fd = openat(store->fd, entry->d_name,
					   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		is_shared = fd < 0 || (!fchown(fd, -1, group) && !fchmod(fd, SHARED_FILE_MODE));
	}
	if (!is_shared || fchmod(store->fd, SHARED_DIRECTORY_MODE) < 0)
		return error_from_errno(err, "cannot give the store %s to that group", store->path);
	return 0;
}

static int list_once(const struct store *store, piece_list *pieces, struct error *err)
{
	auto_closedir DIR *listing = open_listing(store);
	struct piece piece;

	pieces->size = 0;
	for (struct dirent *entry; listing && (errno = 0, entry = readdir(listing));) {
		if (piece_parse_name(entry->d_name, &piece))
			vector_push(pieces, piece);
	}
	if (errno)
		return error_from_errno(err, "cannot list the store %s", store->path);
	pieces_sort(pieces);
	return 0;
}

/* But for new windows at the end, which a busy writer may add faster than we list. */
static bool same_pieces(const piece_list *before, const piece_list *after)
{
	for (size_t i = 0; i < before->size && i < after->size; i++) {
		const struct piece *a = &before->items[i], *b = &after->items[i];

		if (a->first != b->first || a->last != b->last)
			return false;
	}
	for (size_t i = before->size; i < after->size; i++) {
		if (after->items[i].tier != TIER_WINDOW)
			return false;
	}
	return before->size <= after->size;
}

static uint64_t bytes_on_disk(const struct stat *status)
{
	return MAX(status->st_size, status->st_blocks * 512);
}

uint64_t directory_file_bytes(const struct store *store, const char *name)
{
	struct stat status;

	return fstatat(store->fd, name, &status, AT_SYMLINK_NOFOLLOW) ? 0 : bytes_on_disk(&status);
}

/* One pass can miss both a sum that appears behind it and the parts that vanish ahead of it. */
int directory_list(const struct store *store, bool with_sizes, piece_list *ret, struct error *err)
{
	auto_vector piece_list again = { 0 };
	int listings = 0;

	do {
		if (listings++ == MAX_LISTINGS)
			return error_set(err, EAGAIN, "the store %s keeps changing: try again",
					 store->path);
		if (list_once(store, ret, err) < 0 || list_once(store, &again, err) < 0)
			return -1;
	} while (!same_pieces(ret, &again));

	for (size_t i = 0; with_sizes && i < ret->size; i++)
		ret->items[i].bytes = directory_file_bytes(store, piece_name(&ret->items[i]).text);
	return 0;
}

int directory_put(const struct store *store, struct piece *piece, const struct profile *profile,
		  struct error *err)
{
	const char *draft = piece->tier == TIER_WINDOW ? WINDOW_DRAFT : SUM_DRAFT;
	auto_fclose FILE *file = open_draft(store, draft);
	struct stat status;

	if (!file)
		return error_from_errno(err, "cannot write to the store %s", store->path);
	profile_write_pprof(profile, NULL, file);
	if (publish(store, file, draft, piece_name(piece).text, err) < 0)
		return -1;
	piece->bytes = fstat(fileno(file), &status) < 0 ? 0 : bytes_on_disk(&status);
	return 0;
}

int directory_put_bytes(const struct store *store, const char *name, const byte_list *bytes,
			struct error *err)
{
	auto_fclose FILE *file = open_draft(store, SUM_DRAFT);

	if (!file)
		return error_from_errno(err, "cannot write to the store %s", store->path);
	fwrite(bytes->items, 1, bytes->size, file);
	return publish(store, file, SUM_DRAFT, name, err);
}

int directory_remove(const struct store *store, const struct piece *piece, struct error *err)
{
	struct piece_name name = piece_name(piece);

	if (unlinkat(store->fd, name.text, 0) < 0 && errno != ENOENT)
		return error_from_errno(err, "cannot remove %s/%s", store->path, name.text);
	return 0;
}

int directory_mark_damaged(const struct store *store, const struct piece *piece, struct error *err)
{
	struct piece_name name = piece_name(piece);
	struct piece marked = *piece;

	marked.damaged = true;
	if (renameat(store->fd, name.text, store->fd, piece_name(&marked).text) < 0)
		return error_from_errno(err, "cannot rename %s/%s", store->path, name.text);
	return 0;
}
