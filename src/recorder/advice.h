/* Notes on stderr about what makes a profile less than it could be, each with its remedy. */
#pragma once

#include "event/event.h"
#include "profile/profile.h"

void advise_before_sampling(const event_list *events);
void advise_on_profile(const struct profile *profile, const event_list *events, bool kernel_hidden);
