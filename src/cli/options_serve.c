#include "cli/options_serve.h"

#include "serve/address.h"

static int set_listen(struct settings *settings, const char *value, struct error *err)
{
	union address address;

	settings->daemon.listen = value;
	return address_parse(value, &address, err);
}

static int set_token_file(struct settings *settings, const char *value,
			  struct error *err __attribute__((unused)))
{
	settings->daemon.token_file = value;
	return 0;
}

const struct option_group serve_option_group = {
	"Serving",
	(const struct option_spec[]){
		{ "listen", 0, "ADDR:PORT", "serve HTTP; a port alone means loopback",
		  .apply = set_listen },
		{ "token-file", 0, "FILE", "the token that clients must send; needed off loopback",
		  .apply = set_token_file },
		{ 0 },
	},
};
