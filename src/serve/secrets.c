#include "serve/secrets.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"

#define MAX_TOKEN_SIZE 4096
#define MAX_PEM_SIZE (256 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACES " \t\r\n"

struct secret_file {
	const char *what, *path;
	size_t max_size;
	bool is_private;
};

static int read_text(const struct secret_file *file, char **text, struct error *err)
{
	if (!file->path)
		return 0;

	AUTO_FCLOSE FILE *stream = fopen(file->path, "re");
	struct stat status;

	if (!stream || fstat(fileno(stream), &status) < 0)
		return error_system(err, -errno, "cannot read the %s in %s", file->what,
				    file->path);
	*text = calloc(1, file->max_size + 2);
	if (!*text)
		return error_no_memory(err);

	const size_t size = fread(*text, 1, file->max_size + 1, stream);

	if (ferror(stream))
		return error_system(err, -errno, "cannot read the %s in %s", file->what,
				    file->path);
	if (size > file->max_size || strlen(*text) != size)
		return error_set(err, -EINVAL,
				 "%s is no %s: that is plain text of at most %zu bytes", file->path,
				 file->what, file->max_size);
	if (file->is_private && S_ISREG(status.st_mode) && status.st_mode & S_IROTH)
		log_notice("every user can read the %s in %s; `chmod o-r` mends that", file->what,
			   file->path);
	return 0;
}

/* Editors and `echo` leave line ends and byte order marks around it. */
static int trim_token(char *token, const char *path, struct error *err)
{
	const char *start = token;
	size_t length = 0;

	if (text_starts_with(start, BYTE_ORDER_MARK))
		start += strlen(BYTE_ORDER_MARK);
	start += strspn(start, SPACES);
	while (isascii(start[length]) && isgraph(start[length]))
		length++;
	if (!length || start[length + strspn(start + length, SPACES)])
		return error_set(
			err, -EINVAL,
			"%s must hold one word of ASCII, the token; `openssl rand -hex 32` makes one",
			path);
	memmove(token, start, length);
	token[length] = '\0';
	return 0;
}

int secrets_load(struct secrets *secrets, const struct secret_paths *paths, struct error *err)
{
	const struct secret_file token = { "token", paths->token, MAX_TOKEN_SIZE, true };
	const struct secret_file key = { "TLS key", paths->key, MAX_PEM_SIZE, true };
	const struct secret_file certificate = { "TLS certificate", paths->certificate,
						 MAX_PEM_SIZE, false };
	int result = read_text(&token, &secrets->token, err);

	if (result >= 0 && secrets->token)
		result = trim_token(secrets->token, paths->token, err);
	if (result >= 0)
		result = read_text(&certificate, &secrets->certificate, err);
	return result < 0 ? result : read_text(&key, &secrets->key, err);
}

void secrets_deinit(struct secrets *secrets)
{
	free(secrets->token);
	free(secrets->certificate);
	free(secrets->key);
}

bool secrets_admit(const struct secrets *secrets, const char *authorization)
{
	static const char scheme[] = "Bearer ";

	if (!secrets->token)
		return true;
	if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
		return false;

	const char *offered = authorization + strlen(scheme);

	offered += strspn(offered, " ");

	const size_t length = strlen(secrets->token), offered_length = strlen(offered);
	volatile size_t difference = length ^ offered_length;

	for (size_t i = 0; i < offered_length; i++)
		difference |= (unsigned char)(offered[i] ^ secrets->token[i % length]);
	return !difference;
}
