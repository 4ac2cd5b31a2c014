/* Which physical disks a block device stands on, by /sys. */
#pragma once

/* Their names between spaces, through partitions, device-mapper and RAID; or NULL. Free it. */
char *disks_under(unsigned major, unsigned minor);
