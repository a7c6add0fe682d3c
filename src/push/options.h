#pragma once

#include "push/labels.h"

enum push_format {
	PUSH_PYROSCOPE,
	PUSH_OTLP,
};

/* Borrowed for as long as the pusher lives. */
struct push_options {
	const char *url;	  /* NULL: nothing is pushed */
	const char *headers_path; /* or NULL */
	push_labels labels;
	enum push_format format;
};
