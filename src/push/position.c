#include "push/position.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define NUMBER "%020" PRIu64

struct position_record {
	char text[128];
};

static struct position_record record_of(const struct position *position)
{
	struct position_record record;

	snprintf(record.text, sizeof(record.text), NUMBER " " NUMBER " " NUMBER " " NUMBER "\n",
		 position->window, position->event, position->entry, position->part);
	return record;
}

static bool parse(struct position_record *record, struct position *position)
{
	char *rest = record->text;

	position->window = strtoull(rest, &rest, 10);
	position->event = strtoull(rest, &rest, 10);
	position->entry = strtoull(rest, &rest, 10);
	position->part = strtoull(rest, &rest, 10);
	return position->window && !strcmp(record->text, record_of(position).text);
}

int position_save(int fd, const struct position *position)
{
	struct position_record record = record_of(position);

	return pwrite(fd, record.text, strlen(record.text), 0) < 0 ? -1 : 0;
}

int position_open(const struct store *store, uint64_t newest_window, struct position *ret,
		  struct error *err)
{
	auto_close int fd = openat(store->fd, POSITION_FILE,
				   O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	struct position_record record = { "" };

	if (fd < 0 || pread(fd, record.text, sizeof(record.text) - 1, 0) < 0)
		return error_from_errno(err, "cannot open %s/" POSITION_FILE, store->path);
	if (!parse(&record, ret) || ret->window > newest_window + 1) {
		if (*record.text)
			note("%s/" POSITION_FILE " is damaged, or ahead of the history: pushing "
			     "starts with the next window",
			     store->path);
		*ret = (struct position){ .window = newest_window + 1 };
		if (ftruncate(fd, 0) < 0)
			return error_from_errno(err, "cannot write %s/" POSITION_FILE, store->path);
	}
	return take_fd(fd);
}
