#include "exporter/otlp/authorities.h"

#include <glib.h>
#include <unistd.h>

const char *authorities_file(void)
{
	static const char *const files[] = {
		"/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Alpine, Arch */
		"/etc/pki/tls/certs/ca-bundle.crt",   /* RHEL and its kin */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* the same, and newer Fedora
								      */
		"/etc/ssl/ca-bundle.pem",                            /* SUSE */
		"/etc/ssl/cert.pem",                                 /* LibreSSL, OpenWrt */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		if (!access(files[i], R_OK))
			return files[i];
	return NULL;
}
