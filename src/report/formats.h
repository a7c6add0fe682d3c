/* The writers behind report_write(), one file each. */
#pragma once

#include "report/report.h"

typedef int report_writer(const struct profile *profile, const struct report_options *options,
			  FILE *out, struct error *err);

report_writer report_table, report_folded, report_json, report_pprof, report_html, report_svg,
	report_speedscope, report_firefox, report_perf_script, report_csv, report_otlp,
	report_llvm_profile, report_bolt, report_markdown;
