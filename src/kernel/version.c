#include "kernel/version.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/cleanup.h"

static struct kernel_version parse_numbers(const char *text)
{
	struct kernel_version version = { 0 };

	sscanf(text, "%u.%u.%u", &version.major, &version.minor, &version.patch);
	return version;
}

struct kernel_version kernel_version_parse(const char *release, const char *version,
					   const char *signature)
{
	struct kernel_version nominal = parse_numbers(release), real = nominal;
	const char *debian = strstr(version, "Debian "), *ubuntu = strrchr(signature, ' ');

	/* Both keep the release's third number at 0, for the sake of their modules' ABI. */
	if (debian)
		real = parse_numbers(debian + strlen("Debian "));
	else if (ubuntu)
		real = parse_numbers(ubuntu);
	return real.major == nominal.major && real.minor == nominal.minor ? real : nominal;
}

struct kernel_version kernel_version_running(void)
{
	auto_fclose FILE *file = fopen("/proc/version_signature", "re");
	char line[256];
	struct utsname names;

	uname(&names);
	return kernel_version_parse(names.release, names.version,
				    file && fgets(line, sizeof(line), file) ? line : "");
}

bool kernel_version_at_least(struct kernel_version version, unsigned major, unsigned minor)
{
	return version.major > major || (version.major == major && version.minor >= minor);
}
