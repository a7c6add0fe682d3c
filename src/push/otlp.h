/* What differs when the server is an OpenTelemetry collector. */
#pragma once

#include "profile/profile.h"
#include "push/client.h"
#include "push/request.h"

#define OTLP_PATH "/v1development/profiles"
/* Unpacked. A collector takes 20 MiB by default, but what is behind it often 4. */
#define OTLP_REQUEST_BYTES (3 << 20)

/* Fills in the body and its sizes. */
void otlp_request_encode(struct request *request, const struct profile *window,
			 const struct profile_event *part, const push_labels *labels);

/* By the protocol's rules for retries. */
enum verdict otlp_verdict(long status);
/* The server's words in the body, for the caller to free; NULL if it is not the protocol's. */
char *otlp_message(long status, const char *body, size_t size, bool *has_rejected);
