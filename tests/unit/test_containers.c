/* The model's own containers. */
#include "base/pool.h"
#include "base/table.h"
#include "model/history.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

static bool is_odd_and_removed(void *value, void *reference)
{
	bool is_odd = GPOINTER_TO_UINT(value) % 2;

	/* Fails for an entry that is met twice. */
	if (is_odd)
		assert_true(g_hash_table_remove(reference, value));
	return is_odd;
}

static void test_a_table_holds_what_glibs_holds(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (uint32_t keys = 3; keys < 3000; keys *= 3) {
		g_autoptr(GHashTable) reference = g_hash_table_new(NULL, NULL);
		struct table table = { 0 };

		for (int step = 1; step <= 20000; step++) {
			uint32_t key = g_rand_int_range(random, 1, keys);
			void *value = GUINT_TO_POINTER(key);
			/* Scattered, since consecutive keys never collide. */
			uint64_t scattered = hash_mix(0, key);

			assert_ptr_equal(table_get(&table, scattered),
					 g_hash_table_lookup(reference, value));
			if (g_rand_boolean(random)) {
				table_set(&table, scattered, value);
				g_hash_table_add(reference, value);
			} else {
				assert_int_equal(table_remove(&table, scattered) == value,
						 g_hash_table_remove(reference, value));
			}
			if (step % 1000 == 0) {
				table_sweep(&table, is_odd_and_removed, reference);
				for (uint32_t odd = 1; odd < keys; odd += 2)
					assert_null(table_get(&table, hash_mix(0, odd)));
			}
			assert_int_equal(table.size, g_hash_table_size(reference));
		}
		table_clear(&table, NULL);
	}
}

static void test_a_search_gives_one_answer_from_any_guess(void **state G_GNUC_UNUSED)
{
	HISTORY(nanos_t) times = { 0 };

	for (uint32_t length = 0; length < 60; length++) {
		for (nanos_t when = -1; when < 42; when++) {
			uint32_t before = 0;

			while (before < length && times.data[before] < when)
				before++;
			for (uint32_t guess = 0; guess < length + 3; guess++)
				assert_int_equal(history_before_near(&times, guess, when), before);
		}
		*vector_push(&times) = length / 3 * 2L;
	}
	g_free(times.data);
}

static void cycle_blocks(void)
{
	static void *blocks[40000];

	for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
		blocks[i] = pool_take(100);
	for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
		pool_give(blocks[i], 100);
}

static void test_the_pool_keeps_blocks_only_while_they_are_used(void **state G_GNUC_UNUSED)
{
	for (int round = 0; round < 3; round++) {
		cycle_blocks();
		pool_trim();
		assert_int_equal(own_pool.spare_bytes, MIN(40000 * 112, POOL_SPARE_BYTES));
	}
	pool_trim();
	assert_int_equal(own_pool.spare_bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_table_holds_what_glibs_holds),
		cmocka_unit_test(test_the_pool_keeps_blocks_only_while_they_are_used),
		cmocka_unit_test(test_a_search_gives_one_answer_from_any_guess),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
