/* For writing comparison functions: `return ORDER(a->start, b->start) ?: ORDER(a->id, b->id);` */
#pragma once

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
