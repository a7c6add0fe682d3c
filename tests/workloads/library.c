#include "spin.h"

int tiny(int value)
{
	return value + 1;
}

KEEP void library_inner(void (*callback)(void))
{
	BURN(100000);
	callback();
}

void library_outer(void (*callback)(void))
{
	BURN(100000);
	library_inner(callback);
}
