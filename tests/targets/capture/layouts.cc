// Jobs whose layout differs with PADDING, as a daemon's does between releases.
#include <cstdint>
#include <cstdio>
#include <cstring>

#define KEPT __attribute__((noinline, noipa))

#ifndef PADDING
#define PADDING 2
#endif

struct job {
	uint64_t version = PADDING;
	uint64_t padding[PADDING] = {};
	uint64_t magic = 0xfeed, size;
	uint32_t name_length = 3;
	char name[8];
};

#if PADDING > 4
KEPT void submit(job *const &handle)
{
	asm volatile("" : : "r"(handle));
}
#else
KEPT void submit(job *handle)
{
	asm volatile("" : : "r"(handle));
}
#endif

KEPT void submit(int decoy)
{
	asm volatile("" : : "r"(decoy));
}

int main()
{
	puts("ready");
	fflush(stdout);
	getchar();
	for (uint64_t i = 0; i < 100; i++) {
		job one;

		one.size = i;
		memcpy(one.name, "jobXXXX", sizeof(one.name));
		submit(&one);
		submit(7);
	}
	getchar();
}
