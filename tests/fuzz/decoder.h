/* A decoder for one input. */
#pragma once

#include <sys/mman.h>

#include "record/decode.h"

/* Fresh pages are zeroed only when touched, which most of a decoder's never are. */
static struct record_decoder *decoder_map(void)
{
	return mmap(NULL, sizeof(struct record_decoder), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void decoder_unmap(struct record_decoder *decoder)
{
	munmap(decoder, sizeof(*decoder));
}

typedef struct record_decoder Decoder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, decoder_unmap)
