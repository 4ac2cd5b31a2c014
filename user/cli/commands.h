/* The commands. Each takes its own name and what follows it; the error's code is the exit code. */
#pragma once

#include "base/base.h"

typedef bool command_fn(int argc, char **argv, GError **error);

command_fn trace_command, watch_command, report_command, list_command, spark_command,
	doctor_command;
