/* The weights of each set of labels over time, without stacks. activity.proto has the form. */
#pragma once

#include "activity.pb-c.h"
#include "store/store.h"

/* Of each key, in each window. */
#define ACTIVITY_VALUES 32

struct activity_builder *activity_builder_new(void);
void activity_builder_free(struct activity_builder *builder);
DEFINE_AUTO_FREE(activity_builder)

void activity_add_profile(struct activity_builder *builder, const struct profile *profile,
			  struct span span);
void activity_add(struct activity_builder *builder, const Digest__Activity *activity);
void activity_pack(const struct activity_builder *builder, byte_list *ret);

/* NULL if the bytes are damaged. Else every index is valid, and every text is UTF-8. */
Digest__Activity *activity_unpack(const byte_list *bytes);
void activity_free(Digest__Activity *activity);

static inline void cleanup_activity(Digest__Activity **activity)
{
	activity_free(*activity);
}

#define auto_activity __attribute__((cleanup(cleanup_activity)))

/* A digest's. One that is damaged is removed, and will be made again. */
int activity_read(const struct store *store, const struct piece *digest, Digest__Activity **ret,
		  struct error *err);
