#include <asm/ptrace.h>
#include <dlfcn.h>

#include "own_binary.h"

#include "binary/names.h"
#include "binary/symbols.h"
#include "binary/x86/usdt_argument.h"

#define LABEL(symbol) ".type " symbol ", @function\n" symbol ":\n.size " symbol ", 1\n"
#define DEFINE(labels) __asm__(".pushsection .text\n" labels "ret\nint3\n.popsection\n")

DEFINE(LABEL("_ZN4shop4Cart8checkoutEi"));
DEFINE(LABEL("_ZN4shop4Cart8checkoutEPKc"));
DEFINE(LABEL("_ZN4shop4Cart8checkoutEi.isra.0"));
DEFINE(LABEL("_ZN4shop4Cart8checkoutEi.cold"));
DEFINE(LABEL("_ZThn8_N4shop4Cart8checkoutEi"));
DEFINE(LABEL("_ZN4shop7Library8checkoutEv"));
DEFINE(LABEL("_ZN4shop7BigCart8checkoutEv"));
DEFINE(LABEL("_ZN4shop4CartC1Ev") LABEL("_ZN4shop4CartC2Ev"));
DEFINE(LABEL("_ZN4shop5ShelfIiE7restockEv"));
DEFINE(LABEL("_ZN4shop5ShelfIlE7restockEv"));
DEFINE(LABEL("_ZN4shop4Cart5labelB5cxx11Ev"));
DEFINE(LABEL("_ZN4shop4CartlsEi"));
DEFINE(LABEL("_ZN4shop6refundEv"));
DEFINE(LABEL("refund"));

long shop_takings[4];

static unsigned count_matches(const char *file, const char *pattern)
{
	g_autoptr(GPtrArray) found = lookup_functions(own_modules(), file, pattern, NULL);

	assert_non_null(found);
	return found->len;
}

static void
test_a_name_brings_overloads_and_clones_but_no_cold_part_or_thunk(void **state G_GNUC_UNUSED)
{
	assert_int_equal(count_matches(NULL, "Cart::checkout"), 3);
	assert_int_equal(count_matches(NULL, "shop::Cart::checkout"), 3);
	assert_int_equal(count_matches(NULL, "Cart::check*"), 3);
	assert_int_equal(count_matches(NULL, "*::checkout"), 5);
	assert_int_equal(count_matches(NULL, "_ZN4shop4Cart8checkoutEi"), 2);
	assert_int_equal(count_matches(NULL, "art::checkout"), 0);
}

static void test_names_need_no_decoration(void **state G_GNUC_UNUSED)
{
	assert_int_equal(count_matches(NULL, "Cart::Cart"), 1);
	assert_int_equal(count_matches(NULL, "Shelf::restock"), 2);
	assert_int_equal(count_matches(NULL, "Shelf<long>::restock"), 1);
	assert_string_equal(function_name(own_function("Cart::label")), "shop::Cart::label");
	assert_int_equal(count_matches(NULL, "Cart::operator<<"), 1);
}

static void test_a_name_in_several_scopes_is_an_error_unless_it_is_whole(void **state G_GNUC_UNUSED)
{
	g_autoptr(GError) error = NULL;

	assert_null(lookup_functions(own_modules(), NULL, "checkout", &error));
	assert_contains(error->message, "3 scopes");
	assert_contains(error->message, "\n  shop::Library::checkout");
	assert_string_equal(function_name(own_function("refund")), "refund");
}

static void test_a_missing_name_gets_the_closest(void **state G_GNUC_UNUSED)
{
	g_autoptr(GError) error = NULL;

	lookup_explain_missing(own_modules(), NULL, "Shelf::restok", "shop (7)", "-p 7", &error);
	assert_string_equal(error->message,
			    "no function \"Shelf::restok\" in shop (7) or its libraries\n"
			    "  closest: shop::Shelf::restock\n"
			    "  to browse: waitspan list -p 7 '*resto*'");
}

static void test_a_file_is_named_with_or_without_its_version(void **state G_GNUC_UNUSED)
{
	assert_int_equal(count_matches("libc", "getppid"), 1);
	assert_int_equal(count_matches("libc.so", "getppid"), 1);
	assert_int_equal(count_matches("libc.so.6", "getppid"), 1);
	assert_int_equal(count_matches("lib", "getppid"), 0);
	assert_int_equal(count_matches("libc", "refund"), 0);
}

static void test_an_ifunc_gives_the_implementation_that_runs(void **state G_GNUC_UNUSED)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	uint64_t chosen = (uintptr_t)dlsym(libc, "memcmp");
	g_autoptr(GPtrArray) found = lookup_functions(own_modules(), "libc", "memcmp", NULL);
	unsigned n_chosen = 0;

	for (unsigned i = 0; i < found->len; i++) {
		const struct function *function = found->pdata[i];

		n_chosen += function->address + modules_find(own_modules(), chosen)->bias == chosen;
		assert_string_equal(function_name(function), "memcmp");
	}
	assert_int_equal(n_chosen, 1);
}

static void test_an_address_must_start_a_function(void **state G_GNUC_UNUSED)
{
	g_autofree char *start = g_strdup_printf("%#lx", own_address(count_matches));
	g_autofree char *inside = g_strdup_printf("%#lx", own_address(count_matches) + 1);
	g_autoptr(GError) error = NULL;

	assert_string_equal(function_name(own_function(start)), "count_matches");
	assert_null(lookup_functions(own_modules(), NULL, inside, &error));
	assert_contains(error->message, "no function starts at");
}

static void test_an_address_past_a_symbol_has_no_name(void **state G_GNUC_UNUSED)
{
	const struct function *refund = own_function("refund");

	g_autofree char *name = binary_name_at(refund->binary, refund->address);

	assert_string_equal(name, "refund");
	assert_null(binary_name_at(refund->binary, refund->address + 1));
}

static void test_a_variable_is_found_where_the_process_has_it(void **state G_GNUC_UNUSED)
{
	uint64_t address;

	assert_true(lookup_variable(own_modules(), "shop_takings", &address, NULL));
	assert_int_equal(address, (uintptr_t)shop_takings);
}

static void test_rust_names_lose_their_hash_and_bombs_stay_mangled(void **state G_GNUC_UNUSED)
{
	g_autofree char *legacy = name_of_symbol("_ZN4shop4cart3pay17h0123456789abcdefE.llvm.42");
	g_autofree char *modern = name_of_symbol("_RNvNtCs1234_4shop4cart3pay");
	g_autoptr(GString) bomb = g_string_new("_Z1fI1AIiiE");

	assert_string_equal(legacy, "shop::cart::pay");
	assert_string_equal(modern, "shop::cart::pay");
	/* Each template argument names the one before it twice. */
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		g_string_append_printf(bomb, "S0_IS%c_S%c_E", *digit, *digit);
	g_string_append(bomb, "Evv");

	g_autofree char *kept = name_of_symbol(bomb->str);

	assert_string_equal(kept, bomb->str);
}

static void test_usdt_operands_of_every_form_are_read(void **state G_GNUC_UNUSED)
{
	struct binary *binary = own_function("refund")->binary;
	struct usdt_argument is = usdt_argument_parse(binary, 0, "-4@%r13d");

	assert_true(is.kind == USDT_VALUE && is.base == offsetof(struct pt_regs, r13));
	assert_true(is.size == 4 && is.is_signed);
	is = usdt_argument_parse(binary, 0, "8@$-5");
	assert_true(is.kind == USDT_VALUE && is.base == NO_REGISTER && is.displacement == -5);
	is = usdt_argument_parse(binary, 0, "2@-16(%rbp,%rax,4)");
	assert_true(is.kind == USDT_MEMORY && is.displacement == -16 && is.scale == 4);
	assert_int_equal(is.index, offsetof(struct pt_regs, rax));
	is = usdt_argument_parse(binary, 100, "8@16+shop_takings(%rip)");
	assert_int_equal(is.displacement, own_address(&shop_takings[2]) - 100);
	assert_int_equal(usdt_argument_parse(binary, 0, "8@%xmm0").kind, USDT_UNREADABLE);
	assert_int_equal(usdt_argument_parse(binary, 0, "8@nowhere(%rip)").kind, USDT_UNREADABLE);
}

static void assert_search_is_exact(struct binary *binary, const char *text)
{
	const GArray *all = symbols_containing(binary, SYMBOL_CODE, "");
	const GArray *found = symbols_containing(binary, SYMBOL_CODE, text);
	unsigned n = 0;

	array_each(const struct symbol, symbol, all) {
		if (!strstr(symbol->name, text))
			continue;
		assert_true(n < found->len);
		assert_string_equal(g_array_index(found, struct symbol, n++).name, symbol->name);
	}
	assert_int_equal(found->len, n);
}

/* The linker stores "malloc" as the end of "__libc_malloc", so libc has every awkward case. */
static void test_a_search_finds_just_the_names_that_hold_its_text(void **state G_GNUC_UNUSED)
{
	struct binary *libc = own_function("gnu_get_libc_version")->binary;
	const GArray *all = symbols_containing(libc, SYMBOL_CODE, "");
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	assert_true(all->len > 1000);
	for (int i = 0; i < 200; i++) {
		const char *name =
			g_array_index(all, struct symbol, g_rand_int_range(random, 0, all->len))
				.name;
		g_autofree char *text = g_strndup(name + g_rand_int_range(random, 0, strlen(name)),
						  g_rand_int_range(random, 1, 12));

		assert_search_is_exact(libc, text);
	}
}

static void test_functions_and_imports_outlast_the_symbols(void **state G_GNUC_UNUSED)
{
	const struct function *label = own_function("Cart::label");

	assert_true(binary_imports(label->binary, "dlsym"));
	binary_shed(label->binary);
	assert_string_equal(label->symbol, "_ZN4shop4Cart5labelB5cxx11Ev");
	assert_true(binary_imports(label->binary, "dlsym"));
	assert_false(binary_imports(label->binary, "lsym") || binary_imports(label->binary, "dls"));
	assert_ptr_equal(own_function("Cart::label"), label);
}

DEFINE(LABEL("_RNvMCs1_5storeNtB2_4Safe4lock"));
DEFINE(LABEL("_RNvXCs1_5storeNtB2_4SafeNtB2_5Guard5watch"));
DEFINE(LABEL("_RNvMCs1_5storeINtB2_3BinFEhE4fill"));
DEFINE(LABEL("_RNCNvCs1_5store7deliver0"));

static void test_rust_methods_go_by_the_paths_that_callers_write(void **state G_GNUC_UNUSED)
{
	assert_string_equal(function_name(own_function("Safe::lock")), "store::Safe::lock");
	assert_ptr_equal(own_function("<store::Safe>::lock"), own_function("store::Safe::lo*"));
	assert_ptr_equal(own_function("Safe::watch"), own_function("store::Guard::watch"));
	assert_string_equal(function_name(own_function("Bin::fill")),
			    "store::Bin<fn() -> u8>::fill");
}

DEFINE(LABEL("_ZN4shop6pickupEv.resume"));
DEFINE(LABEL("_ZN4shop6pickupEv.destroy"));

static void test_an_inlined_coroutine_leads_to_its_body(void **state G_GNUC_UNUSED)
{
	g_autoptr(GError) error = NULL;

	assert_string_equal(function_name(own_function("pickup")), "shop::pickup.resume");
	lookup_explain_missing(own_modules(), NULL, "store::deliver", "it", "it", &error);
	assert_contains(error->message, "closest: store::deliver::{closure#0}\n");
}

DEFINE(LABEL("stock_in") LABEL("stock_out") LABEL("stock_up") LABEL("__stock_in"));
DEFINE(LABEL("weigh") LABEL("weigh64") LABEL("__weigh"));

static void test_folded_functions_are_told_from_aliases(void **state G_GNUC_UNUSED)
{
	g_autofree char *others = function_folded_with(own_function("stock_in"), true);

	assert_string_equal(others, "stock_up and 1 more");
	assert_null(function_folded_with(own_function("weigh"), true));
	assert_null(function_folded_with(own_function("Cart::Cart"), true));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_name_brings_overloads_and_clones_but_no_cold_part_or_thunk),
		cmocka_unit_test(test_names_need_no_decoration),
		cmocka_unit_test(test_a_name_in_several_scopes_is_an_error_unless_it_is_whole),
		cmocka_unit_test(test_a_missing_name_gets_the_closest),
		cmocka_unit_test(test_a_file_is_named_with_or_without_its_version),
		cmocka_unit_test(test_an_ifunc_gives_the_implementation_that_runs),
		cmocka_unit_test(test_an_address_must_start_a_function),
		cmocka_unit_test(test_an_address_past_a_symbol_has_no_name),
		cmocka_unit_test(test_a_variable_is_found_where_the_process_has_it),
		cmocka_unit_test(test_rust_names_lose_their_hash_and_bombs_stay_mangled),
		cmocka_unit_test(test_a_search_finds_just_the_names_that_hold_its_text),
		cmocka_unit_test(test_functions_and_imports_outlast_the_symbols),
		cmocka_unit_test(test_usdt_operands_of_every_form_are_read),
		cmocka_unit_test(test_rust_methods_go_by_the_paths_that_callers_write),
		cmocka_unit_test(test_an_inlined_coroutine_leads_to_its_body),
		cmocka_unit_test(test_folded_functions_are_told_from_aliases),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
