#include "report/screen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#define USUAL_WIDTH 80
#define USUAL_HEIGHT 24
#define LEAST_WIDTH 40

struct screen screen_of(int fd)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size) < 0)
		return (struct screen){ 0 };
	return (struct screen){
		.width = MAX(size.ws_col ?: USUAL_WIDTH, LEAST_WIDTH),
		.height = size.ws_row ?: USUAL_HEIGHT,
		.colour = !*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "", "dumb") != 0,
	};
}
