/* Finds the word that a user probably meant. */
#pragma once

#include <stddef.h>

/* The choice nearest to `word`, whatever the letter case, or NULL if none is near. */
const char *suggest_nearest(const char *word, const char *const *choices, size_t count);

/* "did you mean 'b'? Choose from a, b, c", or "choose from a, b, c". The caller frees it. */
char *suggest_advice(const char *word, const char *const *choices, size_t count);
