/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The keys of labels that BPF adds. src/collect/label_keys.c says what each becomes. */
#pragma once

enum label_key {
	KEY_SPELLED, /* the program chose it, and its text is in the record */
	KEY_CUT,     /* there was no room for some labels */
	KEY_ARGUMENTS,
	KEY_TITLE,
	KEY_PROCESS_CONTEXT,
	KEY_THREAD_CONTEXT,
	KEY_PYTHON_GIL,
	KEY_PYTHON_THREAD,
	KEY_PYTHON_TASK,
	KEY_JVM_THREAD,
	KEY_WAIT,
	KEY_LOCK,
	KEY_LOCK_PLACE,
	KEY_DATA,
	KEY_LATENCY,
	KEY_SITE,
	LABEL_KEY_COUNT,
};
