/* A request shares one CPU with four hogs. The decoys are its own computing and a short sleep. */
#include "../stage.h"

PROBED void request(void)
{
	nap(MS);
	burn(12 * MS);
}

int main(void)
{
	pin_to_this_cpu();
	await_cue();
	for (int i = 0; i < 4; i++)
		spawn("hog", spin, NULL);
	for (int i = 0; i < 20; i++)
		request();
}
