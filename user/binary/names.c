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
	return g_strdup(name->str);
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

size_t symbol_stem_length(const char *symbol)
{
	static const char *const suffixes[] = { ".cold",       ".isra",     ".constprop",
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

bool symbol_is_cold(const char *symbol)
{
	return find_suffix(symbol, ".cold");
}

bool symbol_is_clone(const char *symbol)
{
	return find_suffix(symbol, ".isra") || find_suffix(symbol, ".constprop") ||
	       find_suffix(symbol, ".part") || find_suffix(symbol, ".specialized");
}

bool symbol_continues(const char *rest, const char *head)
{
	if (!find_suffix(rest, ".part") || find_suffix(head, ".part"))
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

char *name_without_templates(const char *name)
{
	GString *plain = g_string_new(NULL);
	unsigned depth = 0;

	for (const char *at = name; *at;) {
		size_t length = operator_length(at) ?: 1;

		/* A Rust name may start with "<Type as Trait>", which is its scope. */
		if (*at == '<' && at > name)
			depth++;
		else if (*at == '>' && depth > 0)
			depth--;
		else if (depth == 0)
			g_string_append_len(plain, at, length);
		at += length;
	}
	/* "operator<< <int>" leaves a space, and Rust's "parse::<u8>" leaves colons. */
	while (plain->len > 0 && strchr(" :", plain->str[plain->len - 1]))
		g_string_truncate(plain, plain->len - 1);
	return g_string_free(plain, false);
}

const char *name_next_component(const char *name)
{
	unsigned depth = 0;

	for (const char *at = name; *at; at += operator_length(at) ?: 1) {
		if (*at == '<' || *at == '(')
			depth++;
		else if ((*at == '>' || *at == ')') && depth > 0)
			depth--;
		else if (depth == 0 && at[0] == ':' && at[1] == ':')
			return at + 2;
	}
	return NULL;
}

const char *name_last_component(const char *name)
{
	for (const char *next; (next = name_next_component(name));)
		name = next;
	return name;
}
