/* Notes on stderr about what makes a profile less than it could be, each with its remedy. */
#pragma once

#include "event/event.h"
#include "profile/profile.h"

/* What has been said, and is not said again at the next interval. */
struct advice {
	bool on_unsampled, on_rules, on_files, on_folded, on_names, on_unread_files,
		on_hidden_kernel;
};

void advise_before_sampling(const event_list *events);
void advise_on_replaced_events(const event_list *events);
void advise_on_profile(struct advice *given, const struct profile *profile,
		       const event_list *events, bool kernel_hidden);
