// The definition that fields.cc doesn't see, after a decoy with the same name.
struct Peer {
	long port, host;
} decoy;

namespace net
{
struct Peer {
	long host, port;
};

Peer *make_peer()
{
	static Peer peer = { 1, 6789 };

	return &peer;
}
} // namespace net
