/* The numbers that DWARF gives x86-64's registers. */
#pragma once

enum dwarf_register {
	DWARF_RDX = 1,
	DWARF_RCX = 2,
	DWARF_RSI = 4,
	DWARF_RDI = 5,
	DWARF_BP = 6,
	DWARF_SP = 7,
	DWARF_R8 = 8,
	DWARF_R9 = 9,
	DWARF_IP = 16,
};

#define DWARF_ARGUMENT_REGISTERS { DWARF_RDI, DWARF_RSI, DWARF_RDX, DWARF_RCX, DWARF_R8, DWARF_R9 }
