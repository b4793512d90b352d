#include "capture/kernel_version.h"

#include <stdlib.h>
#include <string.h>

#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

static unsigned long parse_version(const char *text)
{
	char *end;
	const unsigned long major = strtoul(text, &end, 10);
	const unsigned long minor = *end == '.' ? strtoul(end + 1, &end, 10) : 0;

	return VERSION(major, minor, *end == '.' ? strtoul(end + 1, NULL, 10) : 0);
}

/* Debian's release is 6.1.0-9-amd64 where its version says "Debian 6.1.27-1". */
static unsigned long true_version(const struct utsname *system)
{
	static const char debian[] = "Debian ";
	const unsigned long release = parse_version(system->release);
	const char *stated = strstr(system->version, debian);
	const unsigned long package = stated ? parse_version(stated + strlen(debian)) : 0;

	return package / 1000 == release / 1000 ? package : release;
}

bool kernel_version_can_freeze(const struct utsname *system)
{
	const unsigned long version = true_version(system);

	return (version >= VERSION(5, 19, 0) && version < VERSION(6, 1, 36)) ||
	       (version >= VERSION(6, 2, 0) && version < VERSION(6, 3, 10));
}

bool kernel_version_has_uprobe_batches(void)
{
	struct utsname system;

	return uname(&system) == 0 && true_version(&system) >= VERSION(6, 10, 0);
}

int kernel_version_check(struct error *err)
{
	const char *trust = secure_getenv(TRUST_KERNEL_VARIABLE);
	struct utsname system;

	if ((trust && strcmp(trust, "1") == 0) || uname(&system) != 0 ||
	    !kernel_version_can_freeze(&system))
		return 0;
	return error_set(
		err, -EOPNOTSUPP,
		"Linux %s can freeze when BPF reads a stack; 6.1.36, 6.3.10 and 6.4 have the fix, and if yours has it too (commit d319f344561d), set " TRUST_KERNEL_VARIABLE
		"=1",
		system.release);
}
