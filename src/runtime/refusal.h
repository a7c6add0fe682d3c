#pragma once

/*
 * For a detection. `version` is 100 * major + minor, or 0. `build` is "", or words such as
 * "an unusual build of ". `known` says which ones can be walked.
 */
char *runtime_refusal(const char *language, unsigned int version, const char *build,
		      const char *known);
