/* The output formats, and what each can do. report/formats.c has the table. */
#pragma once

#include <stdbool.h>

enum report_format {
	FORMAT_NONE,
	FORMAT_TABLE,
	FORMAT_FOLDED,
	FORMAT_JSON,
	FORMAT_PPROF,
	FORMAT_HTML,
	FORMAT_SVG,
	FORMAT_SPEEDSCOPE,
	FORMAT_FIREFOX,
	FORMAT_PERF_SCRIPT,
	FORMAT_OTLP,
	FORMAT_LLVM_PROFILE,
	FORMAT_BOLT,
	FORMAT_CSV,
	FORMAT_MARKDOWN,
	FORMAT_END,
};

/* For the help, which is constant. A test holds these to the table. */
#define FORMAT_CHOICES \
	"table folded json pprof html svg speedscope firefox perf-script otlp llvm-profile bolt csv markdown"
#define FORMAT_NAMES_IN_WORDS \
	"table, folded, json, pprof, html, svg, speedscope, firefox, perf-script, otlp, llvm-profile, bolt, csv or markdown"
#define FORMAT_SUFFIXES_IN_WORDS \
	".txt, .folded, .json, .pb.gz, .pprof, .html, .svg, .speedscope.json, .firefox.json.gz, .perf-script, .otlp, .llvm-profile, .fdata, .csv or .md"

enum format_ability {
	FORMAT_COMPARES = 1 << 0,  /* it can hold a diff */
	FORMAT_REPEATS = 1 << 1,   /* one can follow another in a stream, as under -I */
	FORMAT_COUNTS = 1 << 2,	   /* it can hold what stat prints */
	FORMAT_SAVES = 1 << 3,	   /* it holds the whole profile, whatever the options are */
	FORMAT_ONE_EVENT = 1 << 4, /* it holds no more */
	FORMAT_BINARY = 1 << 5,
	FORMAT_DOWNLOAD = 1 << 6, /* it is for another program, and not for a browser */
	FORMAT_TIMELINE = 1 << 7, /* it needs slices of time */
	FORMAT_LINES = 1 << 8,	  /* it holds source lines, whatever the options are */
	FORMAT_SERIES = 1 << 9,	  /* it can hold report --series */
};

struct format_info {
	const char *name;
	const char *suffixes[2]; /* the usual one, and another or NULL */
	const char *media_type;
	unsigned int abilities;
};

const struct format_info *format_info(enum report_format format);
/* False for FORMAT_NONE. */
bool format_can(enum report_format format, enum format_ability ability);
