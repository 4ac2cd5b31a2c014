#include "cli/look_channel.h"

#include <errno.h>
#include <sys/socket.h>

bool look_channel_send(int fd, json_t *message)
{
	g_autofree char *text = json_dumps(message, JSON_COMPACT);

	json_decref(message);
	return text && send(fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

json_t *look_channel_receive(int fd, bool may_wait, bool *is_closed)
{
	ssize_t size = recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC | (may_wait ? 0 : MSG_DONTWAIT));

	*is_closed = !size || (size < 0 && errno != EAGAIN && errno != EINTR);
	if (size <= 0)
		return NULL;

	g_autofree char *text = g_malloc(size);

	return recv(fd, text, size, 0) == size ? json_loadb(text, size, 0, NULL) : NULL;
}

#define FINDING_FORMAT "[IIIbIIiiiio]"

json_t *look_finding_pack(const struct look_finding *finding, json_t *details)
{
	return json_pack(FINDING_FORMAT, (json_int_t)finding->start, (json_int_t)finding->end,
			 (json_int_t)finding->worst, finding->lasts, (json_int_t)finding->requests,
			 (json_int_t)finding->stuck, finding->activity, finding->reason,
			 finding->pid, finding->tid, details);
}

bool look_finding_unpack(json_t *packed, struct look_finding *finding)
{
	json_int_t start, end, worst, requests, stuck;
	int lasts, activity, reason, pid, tid;
	json_t *details;

	if (!packed || json_unpack(packed, FINDING_FORMAT, &start, &end, &worst, &lasts, &requests,
				   &stuck, &activity, &reason, &pid, &tid, &details))
		return false;
	*finding = (struct look_finding){ start,
					  end,
					  worst,
					  lasts,
					  requests,
					  stuck,
					  activity,
					  reason,
					  pid,
					  tid,
					  json_dumps(details, JSON_COMPACT) };
	return true;
}
