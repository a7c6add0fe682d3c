/* Making other people's text safe to show. Results are the caller's to free. */
#pragma once

/* Replaces whatever is not a UTF-8 character with U+FFFD. */
char *text_valid_utf8(const char *text);

/* The same, and each control character (C0, C1, DEL, line and direction marks) becomes a space. */
char *text_printable(const char *text);
