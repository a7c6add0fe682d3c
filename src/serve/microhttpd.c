#include "serve/microhttpd.h"

#include "base/library.h"

#define BIND(name) { "MHD_" #name, &ret->name },

int microhttpd_load(struct microhttpd *ret, struct error *err)
{
	const struct library_function functions[] = { MICROHTTPD_FUNCTIONS(BIND){ 0 } };

	return library_load("libmicrohttpd.so.12", functions,
			    "install libmicrohttpd12, or leave out --listen", err);
}
