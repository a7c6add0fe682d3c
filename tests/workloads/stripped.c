#include "spin.h"

KEEP void exported_work(void)
{
	SPIN(120);
}
KEEP int decoy_before(void)
{
	return 1;
}
static KEEP void hidden_work(void)
{
	SPIN(280);
}
KEEP int decoy_after(void)
{
	return 2;
}

int main(void)
{
	exported_work();
	hidden_work();
	return 0;
}
