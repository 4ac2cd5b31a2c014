/* A USDT probe that fires only while its semaphore says that someone is listening. */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#include "rounds.h"

volatile unsigned short shop_sold_semaphore __attribute__((section(".probes")));
long stock[4] = { 10, 20, 30, 40 };

static KEPT void request(int change, const char *item)
{
	if (shop_sold_semaphore)
		STAP_PROBE4(shop, sold, change, item, stock[2], 7);
}

int main(void)
{
	while (next_round()) {
		request(-3, "pear");
		printf("%s\n", shop_sold_semaphore ? "watched" : "alone");
	}
	return 0;
}
