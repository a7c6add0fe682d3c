#pragma once

#include "push/labels.h"

/* Borrowed for as long as the pusher lives. */
struct push_options {
	const char *url;	  /* NULL: nothing is pushed */
	const char *headers_path; /* or NULL */
	push_labels labels;
};
