/*
 * The thread that keeps the probes where they belong while the targets fork, exec and load
 * libraries, and that runs the duty cycle. The draining thread sends it errands, and takes news.
 */
#pragma once

#include "capture/attacher.h"
#include "capture/resolver.h"
#include "capture/stacks.h"

struct follower_options {
	struct hooks *hooks;
	struct resolver *resolver;
	struct attacher *attacher;
	struct binary_cache *binaries;
	struct unwinder *unwinder;
	struct stacks *stacks;
	struct notices *notices;
	const char *cgroup; /* whose newcomers are traced too; or NULL */
	bool has_probes;
	bool expects_children;
	double duty;
};

enum errand_kind {
	ERRAND_FORKED,   /* `pid`, from `parent` */
	ERRAND_REMAPPED, /* `pid` is new to us, has called exec, or has mapped code */
	ERRAND_EXITED,
	ERRAND_RETURN, /* probe where a call into `callee` returns in `pid` */
	ERRAND_PRUNE,
	ERRAND_DUTY,
	ERRAND_STOP,
};

struct follower_errand {
	enum errand_kind kind;
	pid_t pid, parent;
	bool is_traced; /* otherwise it is only followed, and gets no probes */
	const struct binary *callee;
	uint64_t return_address, bias;
	double duty;
};

/* Either a profile has named a process, or the duty cycle has turned. */
struct news {
	pid_t pid; /* 0 for the duty cycle */
	const char *service;
	char *instance;
	nanos_t time;
	bool is_probing;
};

void news_free(void *news);

struct follower;

struct follower *follower_new(const struct follower_options *options);
void follower_free(struct follower *follower);

/* For each target, before follower_start(), which hands the options' parts to the thread. */
bool follower_attach(struct follower *follower, const struct target *target, GError **error);
void follower_start(struct follower *follower);

void follower_send(struct follower *follower, struct follower_errand errand);

/* NULL if there is none. */
struct news *follower_take_news(struct follower *follower);
