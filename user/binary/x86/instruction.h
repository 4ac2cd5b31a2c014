/* x86-64 instructions: where each sends control, and what the kernel does with a probe on it. */
#pragma once

#include <Zydis/Zydis.h>

#include "binary/cfi.h"

#define MAX_CODE_BYTES (4 << 20) /* of one function */
#define NO_CONDITION 0xff

enum control {
	CONTROL_NEXT,
	CONTROL_CALL,
	CONTROL_BRANCH, /* conditional */
	CONTROL_JUMP,
	CONTROL_INDIRECT_JUMP,
	CONTROL_RETURN,
	CONTROL_TRAP,
	CONTROL_INVALID, /* a byte that starts no instruction */
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a direct call, branch or jump; otherwise 0 */
	const uint8_t *bytes;
	uint8_t length;
	uint8_t control;
	uint8_t condition; /* SITE_ALWAYS, a jcc's, or NO_CONDITION for `loop` and the like */
	bool is_padding;
};

/* A stretch of a binary, decoded from its start, one instruction after another. */
struct code {
	uint64_t start, end;
	uint8_t *bytes;
	struct instruction *instructions;
	size_t count;
};

typedef struct code Code;

/* False if the stretch is empty, too long, or not all executable. */
bool code_read(struct code *code, const struct binary *binary, uint64_t start, uint64_t size);
void code_clear(struct code *code);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Code, code_clear)

/* One by itself, which is kept in `bytes`. False if no instruction starts there. */
bool instruction_read(struct instruction *instruction, uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH],
		      const struct binary *binary, uint64_t address);

/* The instruction that starts exactly there, or NULL. */
const struct instruction *code_find(const struct code *code, uint64_t address);

/* An instruction with its operands, hidden ones too. Slower to get, so only for a few. */
struct decoded {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool instruction_decode(const struct instruction *instruction, struct decoded *decoded);

/* The address that an operand such as 16(%rip) stands for; or 0. */
uint64_t instruction_referent(const struct instruction *instruction);

/* Whether it writes any part of this 64-bit register. */
bool decoded_writes(const struct decoded *decoded, ZydisRegister full);

enum probe_support {
	PROBE_UNSAFE,
	PROBE_STEPPED,
	PROBE_EMULATED,
};

enum probe_support instruction_support(const struct instruction *instruction);

/* A site on the instruction that neither enters nor exits yet. False if it is unsafe there. */
bool site_init(struct site *site, const struct binary *binary,
	       const struct instruction *instruction, struct frame_rule frame);
