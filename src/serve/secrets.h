/* The bearer token and the TLS key, which are read from files. */
#pragma once

#include "base/error.h"

/* Each is NULL if it is not used. */
struct secrets {
	char *token;
	char *certificate, *key; /* PEM */
};

struct secret_paths {
	const char *token, *certificate, *key;
};

/* Deinitialise the secrets after a failure too. */
int secrets_load(struct secrets *secrets, const struct secret_paths *paths, struct error *err);
void secrets_deinit(struct secrets *secrets);

/* Checks an Authorization header, or NULL, in a time that tells nothing of the token. */
bool secrets_admit(const struct secrets *secrets, const char *authorization);
