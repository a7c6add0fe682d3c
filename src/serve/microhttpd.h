/* libmicrohttpd, loaded on demand: with GnuTLS behind it, it would slow every start. */
#pragma once

#include <microhttpd.h>

#include "base/error.h"

#define MICROHTTPD_FUNCTIONS(X)             \
	X(start_daemon)                     \
	X(stop_daemon)                      \
	X(get_connection_info)              \
	X(get_connection_values)            \
	X(lookup_connection_value)          \
	X(basic_auth_get_username_password) \
	X(free)                             \
	X(create_response_from_buffer)      \
	X(add_response_header)              \
	X(queue_response)                   \
	X(destroy_response)

struct microhttpd {
#define DECLARE(name) typeof(MHD_##name) *name;
	MICROHTTPD_FUNCTIONS(DECLARE)
#undef DECLARE
};

int microhttpd_load(struct microhttpd *ret, struct error *err);
