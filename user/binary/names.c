#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "binary/names.h"

/* Back references let a short symbol expand without end. A longer name stays mangled. */
#define MAX_NAME_BYTES 8192

struct demangled {
	GString *text;
	jmp_buf too_long;
};

static void append_piece(const char *piece, size_t size, void *context)
{
	struct demangled *name = context;

	if (name->text->len + size > MAX_NAME_BYTES)
		longjmp(name->too_long, 1);
	g_string_append_len(name->text, piece, size);
}

static bool demangle(const char *symbol, GString *text, int options)
{
	struct demangled name = { .text = text };

	if (setjmp(name.too_long))
		return false;
	/* Rust goes first, because its older symbols are valid C++ too. */
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append_piece, &name))
		return true;
	g_string_truncate(text, 0);
	return cplus_demangle_v3_callback(symbol, DMGL_ANSI | options, append_piece, &name);
}

static void remove_abi_tags(GString *name)
{
	for (char *tag, *end; (tag = strstr(name->str, "[abi:")) && (end = strchr(tag, ']'));)
		g_string_erase(name, tag - name->str, end + 1 - tag);
}

char *name_of_symbol(const char *symbol)
{
	g_autofree char *stem = g_strndup(symbol, symbol_stem_length(symbol));

	if (stem[0] != '_' || (stem[1] != 'Z' && stem[1] != 'R'))
		return g_steal_pointer(&stem);

	g_autoptr(GString) name = g_string_new(NULL);

	if (!demangle(stem, name, 0))
		return g_steal_pointer(&stem);
	remove_abi_tags(name);
	g_string_append(name, symbol_coroutine_suffix(symbol) ?: "");
	return name_unbracketed(name->str);
}

bool symbol_takes(const char *symbol, const char *glob)
{
	g_autofree char *stem = g_strndup(symbol, symbol_stem_length(symbol));
	g_autoptr(GString) whole = g_string_new(NULL);
	char *end = demangle(stem, whole, DMGL_PARAMS) ? strrchr(whole->str, ')') : NULL,
	     *start = end;

	for (int depth = 1; end && depth && start > whole->str;) {
		start--;
		depth += (*start == ')') - (*start == '(');
	}
	if (end)
		*end = '\0';
	return fnmatch(glob, end && start < end ? start + 1 : "", 0) == 0;
}

/* Where ".WORD" stands as a whole part of the symbol, or NULL. */
static const char *find_suffix(const char *symbol, const char *suffix)
{
	for (const char *at = symbol; (at = strstr(at, suffix)); at++) {
		char next = at[strlen(suffix)];

		/* Older Rust symbols write "::" as "..". */
		if (at > symbol && at[-1] != '.' && (next == '\0' || next == '.'))
			return at;
	}
	return NULL;
}

#define PART_SUFFIXES ".cold", ".warm", ".__part", ".eh"

size_t symbol_stem_length(const char *symbol)
{
	static const char *const suffixes[] = { PART_SUFFIXES, ".isra",     ".constprop",
						".part",       ".lto_priv", ".llvm",
						".localalias", ".__uniq",   ".specialized" };
	size_t length = strcspn(symbol, "@");

	if (!memchr(symbol, '.', length))
		return length;
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		const char *suffix = find_suffix(symbol, suffixes[i]);

		if (suffix)
			length = MIN(length, (size_t)(suffix - symbol));
	}
	return length;
}

/* The first of them that the symbol has, or NULL. They end with a NULL. */
static const char *first_suffix(const char *symbol, const char *const *suffixes)
{
	if (!strchr(symbol, '.'))
		return NULL;
	while (*suffixes && !find_suffix(symbol, *suffixes))
		suffixes++;
	return *suffixes;
}

bool symbol_is_part(const char *symbol)
{
	return first_suffix(symbol, (const char *const[]){ PART_SUFFIXES, NULL });
}

/* clang's, and GCC's. */
#define RESUME_SUFFIXES ".resume", ".actor"

const char *symbol_coroutine_suffix(const char *symbol)
{
	return first_suffix(symbol,
			    (const char *const[]){ RESUME_SUFFIXES, ".destroy", ".cleanup", NULL });
}

bool symbol_resumes(const char *symbol)
{
	return first_suffix(symbol, (const char *const[]){ RESUME_SUFFIXES, NULL });
}

bool symbol_is_split_off(const char *symbol)
{
	return find_suffix(symbol, ".part");
}

bool symbol_is_clone(const char *symbol)
{
	return find_suffix(symbol, ".isra") || find_suffix(symbol, ".constprop") ||
	       symbol_is_split_off(symbol) || find_suffix(symbol, ".specialized");
}

bool symbol_continues(const char *rest, const char *head)
{
	if (!symbol_is_split_off(rest) || symbol_is_split_off(head))
		return false;

	size_t length = symbol_stem_length(head);

	return symbol_stem_length(rest) == length && memcmp(rest, head, length) == 0;
}

bool symbol_is_thunk(const char *symbol)
{
	return g_str_has_prefix(symbol, "_ZTh") || g_str_has_prefix(symbol, "_ZTv") ||
	       g_str_has_prefix(symbol, "_ZTc");
}

/* The length of "operator<<" and the like at this place, whose brackets don't nest; or 0. */
static size_t operator_length(const char *at)
{
	size_t word = strlen("operator");

	return *at == 'o' && g_str_has_prefix(at, "operator") ? word + strspn(at + word, "<>=-")
							      : 0;
}

/* How a character changes the depth of brackets. Rust's "fn() -> u8" has one that is none. */
static int nesting_of(const char *name, const char *at)
{
	if (*at == '<' || *at == '(')
		return 1;
	return *at == ')' || (*at == '>' && (at == name || at[-1] != '-')) ? -1 : 0;
}

char *name_without_templates(const char *name)
{
	GString *plain = g_string_new(NULL);
	unsigned depth = 0;

	for (const char *at = name; *at;) {
		size_t length = operator_length(at) ?: 1;

		/* A Rust name may start with "<Type as Trait>", which is its scope. */
		if (*at == '<' && at > name) {
			/* Rust writes "parse::<u8>". */
			if (depth++ == 0 && g_str_has_suffix(plain->str, "::"))
				g_string_truncate(plain, plain->len - 2);
		} else if (*at == '>' && depth > 0) {
			depth += nesting_of(name, at);
		} else if (depth == 0) {
			g_string_append_len(plain, at, length);
		}
		at += length;
	}
	/* "operator<< <int>" leaves a space. */
	while (plain->len > 0 && plain->str[plain->len - 1] == ' ')
		g_string_truncate(plain, plain->len - 1);
	return g_string_free(plain, false);
}

/* Where `text` first stands outside brackets, or NULL. */
static const char *find_outside_brackets(const char *name, const char *text)
{
	int depth = 0;

	for (const char *at = name; *at; at += operator_length(at) ?: 1) {
		if (depth == 0 && *at == *text && g_str_has_prefix(at, text))
			return at;
		depth = MAX(0, depth + nesting_of(name, at));
	}
	return NULL;
}

/* What stands between the brackets of "<...>::rest", and the "::rest"; or NULL. */
static char *bracketed_scope(const char *name, const char **rest)
{
	*rest = *name == '<' ? find_outside_brackets(name, "::") : NULL;
	return *rest && (*rest)[-1] == '>' ? g_strndup(name + 1, *rest - name - 2) : NULL;
}

char *name_unbracketed(const char *name)
{
	const char *rest;
	g_autofree char *type = bracketed_scope(name, &rest);

	return type && (g_ascii_isalpha(*type) || *type == '_') && !find_outside_brackets(type, " ")
		       ? g_strconcat(type, rest, NULL)
		       : g_strdup(name);
}

char **name_method_paths(const char *name)
{
	/* The older symbols have "module::<impl Trait for Type>::get" for one in another module. */
	const char *impl = find_outside_brackets(name, "<impl "), *rest;
	g_autofree char *scope = bracketed_scope(impl ?: name, &rest);

	if (!scope)
		return NULL;

	const char *first = scope + (impl ? strlen("impl ") : 0), *word = impl ? " for " : " as ";
	char *gap = (char *)find_outside_brackets(first, word), **paths = g_new0(char *, 3);

	if (gap) {
		*gap = '\0';
		paths[!impl] = g_strconcat(gap + strlen(word), rest, NULL);
	}
	paths[gap && impl] = g_strconcat(first, rest, NULL);
	return paths;
}

size_t name_closure_owner_length(const char *name)
{
	const char *last = name_last_component(name);
	bool is_closure = g_str_has_prefix(last, "{closure#") || g_str_equal(last, "{{closure}}");

	return is_closure && last > name ? last - name - strlen("::") : 0;
}

const char *name_next_component(const char *name)
{
	const char *colons = find_outside_brackets(name, "::");

	return colons ? colons + strlen("::") : NULL;
}

const char *name_last_component(const char *name)
{
	for (const char *next; (next = name_next_component(name));)
		name = next;
	return name;
}
