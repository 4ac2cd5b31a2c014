/* file_server ADDRESS: a thread for each file appends it to one shared file. File 3 is slowest. */
#include "files.h"

static struct file files[FILES];
static int client, shared;

PROBED void store_file(const struct file *file)
{
	nap((file->number == 3 ? 400 : 150 + file->number) * MS);
	must(write(shared, file->content, strlen(file->content)) > 0, "write");
}

static void *serve(void *file)
{
	store_file(file);
	must(write(client, "+", 1) == 1, "write");
	return NULL;
}

static int bind_to(int fd, const struct sockaddr *address, socklen_t length)
{
	return bind(fd, address, length);
}

int main(int argc, char **argv)
{
	must(argc == 2, "arguments");
	int listener = socket_for(argv[1], bind_to);
	pthread_t threads[FILES];

	shared = open("shared", O_WRONLY | O_CREAT | O_APPEND, 0600);
	must(!listen(listener, 1), "listen");
	await_cue();
	client = accept(listener, NULL, NULL);
	for (int i = 0; i < FILES; i++) {
		must(recv(client, &files[i], sizeof(files[i]), MSG_WAITALL) == sizeof(files[i]),
		     "recv");
		threads[i] = spawn("storer", serve, &files[i]);
	}
	for (int i = 0; i < FILES; i++)
		pthread_join(threads[i], NULL);
}
