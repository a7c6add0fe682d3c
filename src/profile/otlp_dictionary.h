/* The tables that all of an OTLP request's profiles refer to. Only what is asked for enters them.
 */
#pragma once

#include "base/intern.h"
#include "otlp.pb-c.h"
#include "profile/profile.h"

enum otlp_table {
	OTLP_MAPPINGS,
	OTLP_LOCATIONS,
	OTLP_FUNCTIONS,
	OTLP_LINKS,
	OTLP_STRINGS,
	OTLP_ATTRIBUTES,
	OTLP_STACKS,
	OTLP_TABLES,
};

typedef VECTOR(uint8_t) packed_message;

struct otlp_dictionary {
	const struct profile *profile;
	struct intern tables[OTLP_TABLES]; /* of packed entries */
	uint32_t *location_of_frame;	   /* 0: not yet */
	packed_message entry;
	VECTOR(uint32_t) locations;
};

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct profile *profile);
void otlp_dictionary_deinit(struct otlp_dictionary *dictionary);

/* These return an index in their table. */
uint32_t otlp_string(struct otlp_dictionary *dictionary, const char *text);
uint32_t otlp_attribute(struct otlp_dictionary *dictionary, const struct profile_label *label);
uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t leaf);
/* Of one frame that is no code. */
uint32_t otlp_marker_stack(struct otlp_dictionary *dictionary, const char *name);
/* From hexadecimal ids; 0 unless both are valid. */
uint32_t otlp_link(struct otlp_dictionary *dictionary, const char *trace_id, const char *span_id);

/* Messages of one type that follow each other read as one, with their lists joined. */
void append_message(packed_message *bytes, const void *message);
/* Appends a request that has only the dictionary. */
void otlp_dictionary_append(const struct otlp_dictionary *dictionary, packed_message *request);
