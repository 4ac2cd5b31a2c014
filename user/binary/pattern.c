#include <fnmatch.h>

#include "binary/lookup.h"
#include "binary/names.h"
#include "binary/pattern.h"

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* Words that a demangler writes though the symbol doesn't spell them. */
static const char invented_words[] =
	"operator new delete std allocator basic_string char_traits basic_istream basic_ostream "
	"basic_iostream anonymous namespace lambda unnamed type unsigned long short double float "
	"bool void wchar_t char8_t char16_t char32_t __int128 const volatile decltype nullptr true "
	"false auto closure shim vtable usize isize mut dyn u128 i128 u16 u32 u64 i16 i32 i64 f32 "
	"f64 u8 i8 as TLS init wrapper function for";

bool lookup_is_glob(const char *pattern)
{
	const char *bracket = strchr(pattern, '[');

	return strpbrk(pattern, "*?") || (bracket && bracket[1] != ']');
}

/* Demangling every symbol would be most of the time to start, so one word sifts them first. */
static char *longest_spelled_word(const char *text)
{
	char *best = g_strdup("");

	for (const char *at = text; *at && *at != '[';) {
		size_t length = strspn(at, WORD_CHARACTERS);
		g_autofree char *word = g_strndup(at, length);

		if (length > strlen(best) && !g_ascii_isdigit(*at) &&
		    !strstr(invented_words, word)) {
			g_free(best);
			best = g_steal_pointer(&word);
		}
		at += MAX(length, 1);
	}
	return best;
}

struct pattern pattern_new(const char *text)
{
	bool is_rooted = g_str_has_prefix(text, "::");

	return (struct pattern){
		.text = name_unbracketed(is_rooted ? text + 2 : text),
		.needle = longest_spelled_word(text),
		.is_glob = lookup_is_glob(text),
		.is_rooted = is_rooted,
	};
}

void pattern_clear(struct pattern *pattern)
{
	g_free(pattern->text);
	g_free(pattern->needle);
}

static bool text_matches(const struct pattern *pattern, const char *text)
{
	return pattern->is_glob ? fnmatch(pattern->text, text, FNM_NOESCAPE) == 0
				: strcmp(pattern->text, text) == 0;
}

static enum match match_name(const struct pattern *pattern, const char *name)
{
	if (text_matches(pattern, name))
		return MATCH_WHOLE;
	while (!pattern->is_rooted && (name = name_next_component(name))) {
		if (text_matches(pattern, name))
			return MATCH_TAIL;
	}
	return MATCH_NONE;
}

static bool symbol_matches(const struct pattern *pattern, const char *symbol)
{
	/* "*Run*" is about names: among symbols it would match the parameters' types too. */
	if (pattern->is_glob)
		return strcmp(pattern->text, "*") == 0 ||
		       (g_str_has_prefix(pattern->text, "_Z") && text_matches(pattern, symbol));

	size_t length = strlen(pattern->text);

	return strncmp(symbol, pattern->text, length) == 0 &&
	       (symbol[length] == '\0' || symbol_stem_length(symbol) == length);
}

static enum match match_instance(const struct pattern *pattern, const char *name)
{
	enum match match = match_name(pattern, name);

	if (match != MATCH_NONE || !strchr(name, '<'))
		return match;

	g_autofree char *plain = name_without_templates(name);

	return match_name(pattern, plain);
}

/* A type's own method comes before a trait's of the same name, as it does in Rust. */
static enum match match_method(const struct pattern *pattern, const char *name)
{
	g_auto(GStrv) paths = name_method_paths(name);

	for (char **path = paths; path && *path; path++)
		if (match_instance(pattern, *path) != MATCH_NONE)
			return MATCH_TAIL;
	return MATCH_NONE;
}

static enum match match_body(const struct pattern *pattern, const char *name, const char *symbol)
{
	const char *suffix = symbol_coroutine_suffix(symbol);

	if (!symbol_resumes(symbol) || !g_str_has_prefix(symbol, "_Z") ||
	    !g_str_has_suffix(name, suffix))
		return MATCH_NONE;

	g_autofree char *coroutine = g_strndup(name, strlen(name) - strlen(suffix));

	return match_instance(pattern, coroutine) != MATCH_NONE ? MATCH_BODY : MATCH_NONE;
}

enum match pattern_match(const struct pattern *pattern, const char *symbol)
{
	if (!strstr(symbol, pattern->needle) || symbol_is_part(symbol))
		return MATCH_NONE;
	/* With its method, a thunk would count each call twice. */
	if (symbol_is_thunk(symbol))
		return strcmp(symbol, pattern->text) == 0 ? MATCH_WHOLE : MATCH_NONE;
	if (symbol_matches(pattern, symbol))
		return MATCH_WHOLE;

	g_autofree char *name = name_of_symbol(symbol);

	return match_instance(pattern, name)
		       ?: match_method(pattern, name)
		       ?: match_body(pattern, name, symbol);
}
