/*
 * The certificate authorities that this host trusts. libcurl knows only where they are on the
 * distribution that it was built for, and the archive of "make dist" runs on others.
 */
#pragma once

/* The host's file of them; NULL if it has none. */
const char *authorities_file(void);
