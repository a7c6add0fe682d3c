#include "spin.h"

#ifndef MS
#define MS 200
#endif

static KEEP void WORK(void)
{
	SPIN(MS);
}
void plugin_entry(void)
{
	WORK();
}
