/* OTLP's JSON form of a message: protobuf's own, but with ids in hexadecimal. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

/* On one line, without fields that have their default value. */
GBytes *otlp_json(const ProtobufCMessage *message);
