/* What is wrong with the targets themselves: stops, exits and bytes that lie unread. */
#pragma once

#include "model/model.h"
#include "summary/overview.h"

void troubles_report(const struct model *model, struct overview *overview);
