/* What selects an event in the kernel. */
#pragma once

#include <stdint.h>

#define CONFIG_WORDS 3

struct encoding {
	uint32_t type;
	uint64_t config[CONFIG_WORDS]; /* config, config1 and config2 */
};
