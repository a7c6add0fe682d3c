/* Who gets which answer. */
#pragma once

#include "serve/exchange.h"

/* Applies the guards, and then the route that the path names. */
route_handler routes_answer;

/* Refuses requests that are malformed, or that a web page of somebody else's has made. */
route_handler guard_request;
route_handler guard_token;

route_handler route_page, route_file, route_timeline, route_report, route_series, route_status,
	route_metrics;

#define FILES_PATH "/static/"
