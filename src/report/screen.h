/* A terminal that a report is written to. A file or a pipe has a zeroed one. */
#pragma once

#include <stdbool.h>

struct screen {
	unsigned int width, height;
	bool colour;
};

struct screen screen_of(int fd);
