/* A static program must load no library: that would bring a second libc, of any version. */
#include <nss.h>
#include <stddef.h>

/* The linker's --wrap gives it this name. */
void *refuse_library(const char *path, int flags) __asm__("__wrap_dlopen");

void *refuse_library(const char *path, int flags)
{
	(void)path, (void)flags;
	return NULL;
}

/* Only this source of users and groups is part of libc itself. */
__attribute__((constructor)) static void look_up_users_in_files(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}
