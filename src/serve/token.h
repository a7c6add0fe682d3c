/* The secret that clients must send. No message quotes it. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define MAX_TOKEN_LENGTH 1024

struct token {
	size_t length;		     /* 0: there is none, and nothing matches */
	char text[MAX_TOKEN_LENGTH]; /* padded with zeros */
};

/* Notes it if the token is easy to guess or to read. */
int token_read(const char *path, struct token *ret, struct error *err);

/* Takes a time that depends only on the length of `given`. */
bool token_matches(const struct token *token, const char *given);
