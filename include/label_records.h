/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The labels that a sample has beside those of its task. */
#pragma once

#include "arch.h"

#define SAMPLE_LABEL_BYTES 2048
#define LABEL_KEY_BYTES 128
#define LABEL_VALUE_BYTES 768

/*
 * A record of labels holds these end to end. The key's text and then the value follow each, both
 * padded to whole words. Of two with one key the later counts.
 */
struct label_header {
	__u16 key; /* enum label_key */
	__u16 is_number;
	__u16 key_bytes, value_bytes;
};

SHARED_INLINE __u64 in_whole_words(__u64 bytes)
{
	return (bytes + 7) & ~7ULL;
}
