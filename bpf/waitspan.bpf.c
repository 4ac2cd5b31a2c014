/* The kernel side, as one object. docs/kernel.md explains it; events.h is what user space sees. */
#include "bpf/inherited.bpf.h"
#include "bpf/sampling.bpf.h"
#include "bpf/scan.bpf.h"
#include "bpf/scheduler.bpf.h"

/* The kernel lets only such programs read its structures. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";
