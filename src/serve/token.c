#include "serve/token.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"

#define MAX_FILE_BYTES 4096
#define GOOD_LENGTH 16
#define UTF8_BOM "\xef\xbb\xbf"
#define HOW_TO_MAKE "make one with 'openssl rand -hex 32'"

/* Returns what is wrong, or NULL. `text` has a zero after its `size` bytes. */
static const char *find_token(const char *text, size_t size, struct token *ret)
{
	if (size > MAX_FILE_BYTES)
		return "is too large for a token: " HOW_TO_MAKE;
	if (strlen(text) < size)
		return "is UTF-16 or binary: save the token as plain ASCII text";
	if (starts_with(text, UTF8_BOM))
		text += strlen(UTF8_BOM);
	text += strspn(text, BLANKS);

	size_t length = strcspn(text, BLANKS);

	if (!length)
		return "is empty: " HOW_TO_MAKE;
	if (text[length + strspn(text + length, BLANKS)])
		return "has several words or lines: leave only the token, without 'Bearer' or comments";
	if (length > MAX_TOKEN_LENGTH)
		return "is too large for a token: " HOW_TO_MAKE;
	for (size_t i = 0; i < length; i++) {
		if ((unsigned char)text[i] < '!' || (unsigned char)text[i] > '~')
			return "has characters that are not printable ASCII: " HOW_TO_MAKE;
	}
	*ret = (struct token){ .length = length };
	memcpy(ret->text, text, length);
	return NULL;
}

int token_read(const char *path, struct token *ret, struct error *err)
{
	/* A pipe is read to its end, but one that has no writer must not stop us. */
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char text[MAX_FILE_BYTES + 2] = "";
	struct stat status;
	ssize_t size = 0, got;

	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 || fstat(fd, &status) < 0)
		return error_from_errno(err, "cannot open the token file %s", path);
	while ((got = read(fd, text + size, sizeof(text) - 1 - size)) > 0)
		size += got;
	if (got < 0)
		return error_from_errno(err, "cannot read the token file %s", path);

	const char *fault = find_token(text, size, ret);

	if (fault)
		return error_set(err, EINVAL, "the token file %s %s", path, fault);
	if (status.st_mode & S_IROTH)
		note("every user can read the token file %s: run chmod 600 on it", path);
	if (ret->length < GOOD_LENGTH)
		note("the token is short enough to be guessed: " HOW_TO_MAKE);
	return 0;
}

bool token_matches(const struct token *token, const char *given)
{
	size_t length = strlen(given);
	/* Volatile, so that the compiler cannot stop at the first difference. */
	volatile size_t difference = (length ^ token->length) | !token->length;

	for (size_t i = 0; i < length && i < MAX_TOKEN_LENGTH; i++)
		difference |= (unsigned char)(given[i] ^ token->text[i]);
	return !difference;
}
