#include "report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/atomic_file.h"
#include "base/vector.h"
#include "report/frame_rules.h"
#include "report/pager.h"
#include "report/selection.h"
#include "report/sink.h"

struct output {
	char *path; /* NULL for stdout */
	enum report_format format;
	int fd;	       /* open from the first report on */
	bool can_undo; /* the file is ours alone, so a report that failed can be cut off again */
	bool closed;   /* its reader has gone */
	bool is_paged;
};

struct outputs {
	VECTOR(struct output) list; /* stdout comes last */
	enum report_format stdout_format;
};

/* How a path is written. It is decided anew for the report: the command may have changed it. */
enum method {
	BY_REPLACING,
	BY_OVERWRITING, /* a file that is a mount point, as in containers */
	IN_PLACE,	/* a device or a FIFO */
	THROUGH_STDOUT,
};

static const char *remedy_for(int code)
{
	switch (code) {
	case ENOENT:
		return "; create the directory, or choose another path";
	case ENOSPC:
	case EDQUOT:
		return "; free some space, or write to another file system";
	case EACCES:
	case EPERM:
	case EROFS:
		return "; choose a file and a directory that you can write to";
	case EINTR:
		return "; start a reader, or let it read on";
	case EFBIG:
		return "; raise ulimit -f, or write to another file system";
	case EISDIR:
		return "; name a file";
	default:
		return "";
	}
}

static int cannot_write(const struct output *output, int code, struct error *err)
{
	return error_set(err, code, "cannot write %.700s: %s%s", output->path ?: "to stdout",
			 strerror(code), remedy_for(code));
}

static bool is_stdout(const char *path)
{
	struct stat file, standard;

	return !stat(path, &file) && !fstat(STDOUT_FILENO, &standard) &&
	       file.st_dev == standard.st_dev && file.st_ino == standard.st_ino;
}

/* Returns an enum method, or -1 with errno set. */
static int choose_method(const char *path)
{
	struct statx file;

	if (!path || is_stdout(path))
		return THROUGH_STDOUT;
	if (statx(AT_FDCWD, path, 0, STATX_TYPE, &file) < 0)
		return errno == ENOENT ? BY_REPLACING : -1;
	if (S_ISDIR(file.stx_mode) || S_ISSOCK(file.stx_mode)) {
		errno = S_ISDIR(file.stx_mode) ? EISDIR : ENXIO;
		return -1;
	}
	if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
		return -1;
	if (!S_ISREG(file.stx_mode))
		return IN_PLACE;
	return file.stx_attributes & STATX_ATTR_MOUNT_ROOT ? BY_OVERWRITING : BY_REPLACING;
}

/* A FIFO is not opened here: that would wait for its reader, and closing it would dismiss it. */
static int check_writable(const struct output *output, struct error *err)
{
	auto_free(atomic_file) struct atomic_file *trial = NULL;
	int method = choose_method(output->path);

	if (method < 0)
		return cannot_write(output, errno, err);
	if (method == THROUGH_STDOUT) {
		int flags = fcntl(STDOUT_FILENO, F_GETFL);

		if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
			return cannot_write(output, EBADF, err);
		if (format_can(output->format, FORMAT_BINARY) && isatty(STDOUT_FILENO))
			return error_usage(
				err,
				"%s is binary, and stdout is a terminal: write -o FILE%s, or redirect stdout",
				format_info(output->format)->name,
				format_info(output->format)->suffixes[0]);
	}
	if (method == BY_REPLACING &&
	    (atomic_file_create(output->path, &trial) < 0 || write(trial->fd, "\n", 1) < 0))
		return cannot_write(output, errno, err);
	return 0;
}

int outputs_open(const char *const *paths, size_t path_count, enum report_format stdout_format,
		 struct outputs **ret, struct error *err)
{
	auto_free(outputs) struct outputs *outputs = xcalloc(1, sizeof(*outputs));

	for (size_t i = 0; i < path_count; i++) {
		struct output output = { .fd = -1 };

		if (report_format_of_path(paths[i], &output.format, err) < 0)
			return -1;
		output.path = xstrdup(paths[i]);
		vector_push(&outputs->list, output);
	}
	if (stdout_format == FORMAT_NONE && !path_count)
		stdout_format = FORMAT_TABLE;
	if (stdout_format != FORMAT_NONE)
		vector_push(&outputs->list, (struct output){ .format = stdout_format, .fd = -1 });
	outputs->stdout_format = stdout_format;
	vector_for_each(output, &outputs->list) {
		if (check_writable(output, err) < 0)
			return -1;
	}
	*ret = take(outputs);
	return 0;
}

void outputs_free(struct outputs *outputs)
{
	if (!outputs)
		return;
	vector_for_each(output, &outputs->list) {
		cleanup_fd(&output->fd);
		free(output->path);
	}
	vector_deinit(&outputs->list);
	free(outputs);
}

enum report_format outputs_stdout_format(const struct outputs *outputs)
{
	return outputs->stdout_format;
}

bool outputs_use(const struct outputs *outputs, enum report_format format)
{
	vector_for_each(output, &outputs->list) {
		if (output->format == format)
			return true;
	}
	return false;
}

bool outputs_all_closed(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.size; i++) {
		if (!outputs->list.items[i].closed)
			return false;
	}
	return true;
}

void outputs_use_pager(struct outputs *outputs)
{
	vector_for_each(output, &outputs->list)
		output->is_paged = !output->path && output->format == FORMAT_TABLE;
}

struct document {
	output_writer *write;
	const void *subject;
};

static int write_report(struct output *output, int fd, const struct document *document,
			struct error *err)
{
	struct screen screen = screen_of(fd);
	struct pager pager =
		output->is_paged && screen.width ? pager_start(fd) : (struct pager){ .fd = fd };
	struct sink sink;

	sink_open(&sink, pager.fd);

	int rc = document->write(document->subject, output->format, screen, sink.stream, err);
	int failure = sink_close(&sink);

	pager_finish(&pager);
	output->closed = failure == EPIPE || (pager.pid && failure == EINTR);
	if (failure && !output->closed)
		return cannot_write(output, failure, err);
	return rc;
}

static int replace_file(struct output *output, const struct document *document, struct error *err)
{
	auto_free(atomic_file) struct atomic_file *file = NULL;

	if (atomic_file_create(output->path, &file) < 0)
		return cannot_write(output, errno, err);
	if (write_report(output, file->fd, document, err) < 0)
		return -1;
	if (atomic_file_commit(file) < 0)
		return cannot_write(output, errno, err);
	output->fd = take_fd(file->fd);
	output->can_undo = true;
	return 0;
}

/* The old content is touched only once the new one is complete, and has its space. */
static int overwrite_file(struct output *output, const struct document *document, struct error *err)
{
	auto_close int draft = memfd_create("report", MFD_CLOEXEC);
	auto_close int fd = open(output->path, O_WRONLY | O_CLOEXEC);

	if (draft < 0 || fd < 0)
		return cannot_write(output, errno, err);
	if (write_report(output, draft, document, err) < 0)
		return -1;

	off_t size = lseek(draft, 0, SEEK_CUR);

	if (size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP)
		return cannot_write(output, errno, err);
	for (off_t done = 0; done < size;) {
		if (sendfile(fd, draft, &done, size - done) < 0)
			return cannot_write(output, errno, err);
	}
	if (ftruncate(fd, size) < 0)
		return cannot_write(output, errno, err);
	output->fd = take_fd(fd);
	output->can_undo = true;
	return 0;
}

static int append_report(struct output *output, const struct document *document, struct error *err)
{
	off_t end = output->can_undo ? lseek(output->fd, 0, SEEK_END) : -1;
	int rc = write_report(output, output->fd, document, err);

	if (rc < 0 && end >= 0)
		(void)!ftruncate(output->fd, end);
	return rc;
}

static int write_output(struct output *output, const struct document *document, struct error *err)
{
	if (output->fd < 0) {
		int method = choose_method(output->path);

		if (method == BY_REPLACING)
			return replace_file(output, document, err);
		if (method == BY_OVERWRITING)
			return overwrite_file(output, document, err);
		if (method == IN_PLACE)
			output->fd = open_in_place(output->path);
		else if (method == THROUGH_STDOUT)
			output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (output->fd < 0)
			return cannot_write(output, errno, err);
	}
	return append_report(output, document, err);
}

int outputs_write_with(struct outputs *outputs, output_writer *writer, const void *subject,
		       struct error *err)
{
	const struct document document = { writer, subject };
	int rc = 0;

	fflush(stdout);
	vector_for_each(output, &outputs->list) {
		struct error latest;

		if (output->closed || write_output(output, &document, &latest) == 0)
			continue;
		if (!rc) {
			*err = latest;
		} else if (!strstr(err->message, latest.message)) {
			struct error first = *err;

			error_fill(err, first.code, first.usage, "%s; %s", first.message,
				   latest.message);
		}
		rc = -1;
	}
	return rc;
}

struct profile_subject {
	const struct profile *profile;
	const struct report_options *options;
};

static int write_profile(const void *subject, enum report_format format, struct screen screen,
			 FILE *out, struct error *err)
{
	const struct profile_subject *report = subject;
	struct report_options options = *report->options;

	options.screen = screen;
	return report_write(report->profile, &options, format, out, err);
}

void outputs_note_left_out(const struct outputs *outputs, const struct profile *profile,
			   const struct report_options *options)
{
	bool only_saved = true, only_one_event = true;

	vector_for_each(output, &outputs->list) {
		only_saved &= format_can(output->format, FORMAT_SAVES);
		only_one_event &= format_can(output->format, FORMAT_ONE_EVENT);
	}
	if (only_saved && (selection_is_filtered(options) || report_changes_frames(options) ||
			   options->time_ranges))
		note("a saved profile is always whole: give the filters when you report it");
	if (only_one_event && profile->event_count > 1 && !options->event)
		note("folded stacks, SVG, timelines and compilers' profiles hold one event, here '%.100s': choose another, such as '%.100s', with --event",
		     profile->events[0].info.name,
		     profile->events[profile->event_count - 1].info.name);
}

int outputs_write(struct outputs *outputs, const struct profile *profile,
		  const struct report_options *options, struct error *err)
{
	/* Not in every interval: what is quiet in one may well run in the next. */
	if (!options->intervals) {
		auto_frame_view struct frame_view view = { 0 };

		frame_rules_note_unmatched(profile, options);
		selection_note_unmatched(frame_view_of(&view, profile, options), options);
	}
	return outputs_write_with(outputs, write_profile,
				  &(struct profile_subject){ profile, options }, err);
}
