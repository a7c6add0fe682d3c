/* Reading a process's memory can take any time, so scripts are read on a thread of their own. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "runtime/v8/source.h"

enum script_state {
	SCRIPT_UNREAD, /* or it was not where its samples said */
	SCRIPT_WANTED,
	SCRIPT_READ,
};

struct script {
	atomic_uint references;
	_Atomic enum script_state state;
	struct v8_lines lines; /* the reader's, until it is SCRIPT_READ */
};

struct script *script_new(void);
void script_release(struct script *script);
size_t script_line_bytes(const struct script *script);

struct script_reader *script_reader_new(void);
/* It does not wait for a read that is stuck. */
void script_reader_free(struct script_reader *reader);

/* Does nothing unless the script is SCRIPT_UNREAD. */
void script_reader_request(struct script_reader *reader, struct script *script, pid_t pid,
			   const struct v8_script *where);
/* For all requests so far, but for no more than a moment. */
void script_reader_wait(struct script_reader *reader);
