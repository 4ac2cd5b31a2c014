/* file_client ADDRESS: sends the files 0 to 9, and waits until each has been stored. */
#include "files.h"

PROBED void send_files(int server)
{
	char name[16], stored;

	for (uint32_t number = 0; number < FILES; number++) {
		struct file file = { .number = number };

		snprintf(name, sizeof(name), "%u", number);
		int fd = open(name, O_RDONLY);

		must(read(fd, file.content, sizeof(file.content)) > 0, name);
		close(fd);
		must(write(server, &file, sizeof(file)) == sizeof(file), "write");
	}
	for (int i = 0; i < FILES; i++)
		must(read(server, &stored, 1) == 1, "read");
}

static int connect_to(int fd, const struct sockaddr *address, socklen_t length)
{
	return connect(fd, address, length);
}

int main(int argc, char **argv)
{
	must(argc == 2, "arguments");
	await_cue();
	send_files(socket_for(argv[1], connect_to));
}
