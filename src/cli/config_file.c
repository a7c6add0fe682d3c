#include "cli/config_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/parse.h"

#define SYSTEM_CONFIG "/etc/bpfprof.conf"
#define MAX_LINE_LENGTH 8000
#define MAX_LINES 2000

struct parse {
	FILE *in;
	struct config_line line;
	config_visitor *visit;
	void *context;
	struct error *err;
	bool failed;
};

int config_blame(const char *path, int line_number, struct error *err)
{
	struct error cause = *err;

	return error_usage(err, "%.300s:%d: %s", path, line_number, cause.message);
}

static char *stop_reading(struct parse *parse)
{
	parse->failed = true;
	return NULL;
}

/* For inih, which neither tells its handler the line's number nor notices a line that it cut. */
static char *next_line(char *text, int size, void *context)
{
	struct parse *parse = context;
	int length = 0, c;

	if (parse->failed)
		return NULL;
	parse->line.number++;
	while ((c = getc(parse->in)) != EOF && c != '\n' && c != '\r') {
		if (!c) {
			error_fill(parse->err, 0, true,
				   "this is not UTF-8 text: save the file as UTF-8, not UTF-16");
			return stop_reading(parse);
		}
		if (length == size - 1) {
			error_fill(parse->err, 0, true,
				   "the line is longer than the limit of %d bytes", length);
			return stop_reading(parse);
		}
		text[length++] = c;
	}
	text[length] = '\0';
	if (c == '\r' && (c = getc(parse->in)) != '\n')
		ungetc(c, parse->in);
	if (ferror(parse->in))
		error_fill_errno(parse->err, "cannot read the config file");
	else if (parse->line.number > MAX_LINES)
		error_fill(parse->err, 0, true, "the file is longer than the limit of %d lines",
			   MAX_LINES);
	else
		return c == EOF && !length ? NULL : text;
	return stop_reading(parse);
}

/* " Percent_Limit" and "--percent-limit" are both "percent-limit". */
static char *plain_word(const char *text)
{
	char *word = xstrdup(text + strspn(text, "- \t"));
	size_t length = strlen(word);

	while (length && isspace((unsigned char)word[length - 1]))
		word[--length] = '\0';
	for (char *at = word; *at; at++)
		*at = *at == '_' ? '-' : tolower((unsigned char)*at);
	return word;
}

static char *without_quotes(const char *text)
{
	size_t length = strlen(text);
	bool quoted = length >= 2 && (*text == '"' || *text == '\'') && text[length - 1] == *text;

	return xstrndup(text + quoted, length - 2 * quoted);
}

static int take_setting(void *context, const char *section, const char *key, const char *value)
{
	struct parse *parse = context;
	auto_mem char *plain_section = plain_word(section);
	auto_mem char *plain_key = plain_word(key);
	auto_mem char *plain_value = value ? without_quotes(value) : NULL;
	struct config_line line = parse->line;

	line.section = plain_section;
	line.key = plain_key;
	line.value = plain_value;
	parse->failed = parse->visit(parse->context, &line, parse->err) < 0;
	return !parse->failed;
}

static int parse_file(struct parse *parse)
{
	ini_allow_multiline = false; /* else an indented key would continue the value above it */
	ini_allow_no_value = true;
	ini_stop_on_first_error = true;
	ini_inline_comment_prefixes = ";#";
	ini_max_line = MAX_LINE_LENGTH + 1;

	int bad_line = ini_parse_stream(next_line, parse, take_setting, parse);

	if (!bad_line && !parse->failed)
		return 0;
	if (!parse->failed)
		error_fill(parse->err, 0, true, "write '[section]' or 'key = value' here");
	return config_blame(parse->line.path, parse->line.number, parse->err);
}

/* The user whom sudo made root, or else ourselves. */
static uid_t invoking_user(void)
{
	uint64_t uid;

	return !geteuid() && parse_unsigned(getenv("SUDO_UID") ?: "", &uid) ? uid : geteuid();
}

/* Why a file that nobody named must not steer us, or NULL. */
static const char *reason_to_distrust(const char *path, const struct stat *file)
{
	struct stat link;

	if (!S_ISREG(file->st_mode))
		return "it is not a regular file";
	if (file->st_mode & S_IWOTH)
		return "anyone can write to it; run chmod o-w on it";
	if (geteuid())
		return NULL;
	if (file->st_uid && file->st_uid != invoking_user())
		return "it belongs to another user, and we are root; name it in BPFPROF_CONFIG to use it";
	if (!file->st_uid && file->st_gid && (file->st_mode & S_IWGRP))
		return "a group other than root's can write to it; run chmod g-w on it";
	/* Else a user could have root's files quoted in our messages. */
	if (lstat(path, &link) < 0 || (link.st_uid && link.st_uid != file->st_uid))
		return "it is a link to a file with another owner, and we are root";
	return NULL;
}

/* Returns 1 if the file exists, whether or not it is trusted. */
static int read_if_present(struct parse parse, const char *path, unsigned int rank)
{
	/* A FIFO must not hold us up. */
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0) {
		/* A home that we cannot enter, as after su, is somebody else's. */
		if (!access(path, F_OK))
			note("ignoring %s, which we cannot read", path);
		return 0;
	}
	if (S_ISCHR(file.st_mode)) /* a link to /dev/null */
		return 1;

	const char *reason = reason_to_distrust(path, &file);

	if (reason) {
		note("ignoring %s: %s", path, reason);
		return 1;
	}

	auto_fclose FILE *in = must_have(fdopen(take_fd(fd), "r"));

	parse.in = in;
	parse.line = (struct config_line){ .path = path,
					   .file_rank = rank,
					   .lesser_owner = !geteuid() && file.st_uid };
	return parse_file(&parse) ?: 1;
}

static int read_in_home(struct parse parse, const char *home)
{
	if (!home || *home != '/')
		return 0;

	auto_mem char *path = xasprintf("%s/.config/bpfprof/config", home);
	return read_if_present(parse, path, 1);
}

static int read_users_file(struct parse parse)
{
	const char *directory = getenv("XDG_CONFIG_HOME");

	if (directory && *directory == '/') {
		auto_mem char *path = xasprintf("%s/bpfprof/config", directory);

		return read_if_present(parse, path, 1);
	}

	int found = read_in_home(parse, getenv("HOME"));

	if (found || invoking_user() == geteuid())
		return found;

	/* sudo changes HOME, and most runs are under sudo. */
	const struct passwd *user = getpwuid(invoking_user());
	return user ? read_in_home(parse, user->pw_dir) : 0;
}

int config_files_read(config_visitor *visit, void *context, struct error *err)
{
	struct parse parse = { .visit = visit, .context = context, .err = err };
	const char *named = getenv("BPFPROF_CONFIG");

	if (!named || !*named)
		return read_if_present(parse, SYSTEM_CONFIG, 0) < 0 || read_users_file(parse) < 0
			       ? -1
			       : 0;

	auto_fclose FILE *in = fopen(named, "re");

	if (!in)
		return error_from_errno(err, "cannot read %.500s, which BPFPROF_CONFIG names",
					named);
	parse.in = in;
	parse.line.path = named;
	return parse_file(&parse);
}
