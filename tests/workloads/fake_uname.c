/* For LD_PRELOAD: uname() reports $FAKE_RELEASE and $FAKE_VERSION. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	if (syscall(SYS_uname, name))
		return -1;
	snprintf(name->release, sizeof(name->release), "%s", getenv("FAKE_RELEASE") ?: "");
	snprintf(name->version, sizeof(name->version), "%s", getenv("FAKE_VERSION") ?: "");
	return 0;
}
