/*
 * Sites that the kernel emulates, in place of those that it must single-step at several times the
 * cost. Between a cheap site and the one that it stands for there are only a few instructions,
 * which touch nothing but registers and the stack, and which nothing else can reach.
 */
#pragma once

#include "binary/x86/flow.h"

/* The first site from the entry on that is as good as `wanted`, with the arguments intact. */
bool slide_entry(const struct flow *flow, enum probe_support wanted, struct site *site);

/*
 * Appends a site for each branch into the straight run that ends in this `ret`, so that exactly
 * one of them exits whenever the `ret` runs. False, with nothing appended, if that can't be done.
 */
bool add_exit_edges(struct flow *flow, const struct flow_node *ret, GArray *sites);
