// Arguments whose members can be named only by debug information.
#include <cstdint>

#include "rounds.h"

namespace net
{
struct Peer; // defined in fields_peer.cc alone
Peer *make_peer();

struct Counted {
	virtual ~Counted() = default;
	int references = 2;
};

struct Tagged {
	typedef uint16_t tag_t;
	const tag_t tag = 65000;
};

struct Message : Counted, Tagged {
	struct {
		int8_t priority = -4;
		uint64_t tid = 1234567890123;
	} header;
	union {
		int32_t result = -110;
		uint32_t raw;
	};
	char name[8] = "write";
	Peer *peer = make_peer();
	unsigned urgent : 1;
};

struct Reply {
	long words[4];
};

// The reply's address takes arg0, and the weight no integer register at all.
KEPT Reply dispatch(double weight, const Message &message)
{
	return { { long(weight), message.result } };
}
} // namespace net

int main()
{
	while (next_round())
		printf("%ld\n", net::dispatch(1.5, net::Message()).words[1]);
}
