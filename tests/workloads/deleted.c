#include "spin.h"
#include <err.h>
#include <unistd.h>

static KEEP void before_unlink(void)
{
	SPIN(120);
}
static KEEP void after_unlink(void)
{
	SPIN(280);
}

int main(void)
{
	before_unlink();
	if (unlink("deleted"))
		err(1, "unlink");
	after_unlink();
	return 0;
}
