/* Users' names are any text. Here they become identifiers, strings and comments of C. */
#include <fnmatch.h>

#include "codegen/aot/aot.h"

enum {
    MAX_NAME_LENGTH = 64
};

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERICS LETTERS "0123456789"

/* The keywords of C and C++, the usual macros that look like names, and the header's own words. */
static const char *const RESERVED_WORDS =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float"
    " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator"
    " or or_eq private protected public register reinterpret_cast requires restrict return short"
    " signed sizeof static static_assert static_cast struct switch template this thread_local throw"
    " true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void"
    " volatile while xor xor_eq"
    " BUFSIZ EOF I INFINITY NAN NULL complex errno imaginary linux noreturn stderr stdin stdout "
    "unix"
    " size_t wchar_t workspace workspace_bytes stream ";

/* Families of the same. None matches a name that ends in an underscore. */
static const char *const RESERVED_PATTERNS[] = {
    "int*_t", "uint*_t", "char*_t", "[A-Z]*_MIN", "[A-Z]*_MAX", "[A-Z]*_WIDTH", "TRACEJIT_*_H"};

static bool is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c);
}

void check_library_name(const char *name) {
    size_t length = strlen(name);
    if (!is_one_of(name[0], LETTERS) || strspn(name, ALPHANUMERICS "_") != length ||
        length > MAX_NAME_LENGTH) {
        abandon(
            TJ_INVALID,
            "compile_library: \"%.200s\" cannot name a library: it takes a letter, then letters,"
            " digits and underscores, at most %d in all",
            name, MAX_NAME_LENGTH);
    }
}

/* The runs of letters and digits, joined by single underscores. */
static const char *joined_words(Arena *arena, const char *name) {
    Text text = {.arena = arena};
    while (*(name += strcspn(name, ALPHANUMERICS))) {
        int length = (int)strspn(name, ALPHANUMERICS);
        text_add(&text, "%s%.*s", text.length ? "_" : "", length, name);
        name += length;
    }
    return text_string(&text);
}

static bool is_reserved(Arena *arena, const char *name) {
    for (int i = 0; i < LENGTH(RESERVED_PATTERNS); i++) {
        if (fnmatch(RESERVED_PATTERNS[i], name, 0) == 0) {
            return true;
        }
    }
    return strstr(RESERVED_WORDS, arena_format(arena, " %s ", name));
}

const char *c_identifier(Arena *arena, const char *name, const char *role) {
    const char *words = joined_words(arena, name);
    if (!is_one_of(words[0], LETTERS)) {
        return words[0] ? arena_format(arena, "%s_%s", role, words) : role;
    }
    return is_reserved(arena, words) ? arena_format(arena, "%s_", words) : words;
}

const char *c_type_name(tj_dtype dtype) {
    static const char *const NAMES[] = {
        [TJ_F32] = "float",    [TJ_F64] = "double",   [TJ_F16] = "uint16_t", [TJ_BF16] = "uint16_t",
        [TJ_I8] = "int8_t",    [TJ_I16] = "int16_t",  [TJ_I32] = "int32_t",  [TJ_I64] = "int64_t",
        [TJ_U8] = "uint8_t",   [TJ_BOOL] = "bool",    [TJ_C64] = "float",    [TJ_C128] = "double",
        [TJ_U16] = "uint16_t", [TJ_U32] = "uint32_t", [TJ_U64] = "uint64_t"};
    return NAMES[dtype];
}

/* Nothing here can end a string or a comment, or start an escape or a trigraph. */
static bool is_plain(char c) {
    return is_one_of(c, ALPHANUMERICS " _.,:;()[]<>=!+-*");
}

const char *c_string_literal(Arena *arena, const char *text) {
    Text literal = {.arena = arena};
    for (const char *at = text; *at; at++) {
        text_add(&literal, is_plain(*at) ? "%c" : "\\%03o", (unsigned char)*at);
    }
    return arena_format(arena, "\"%s\"", text_string(&literal));
}

const char *c_comment_text(Arena *arena, const char *text) {
    char *copy = arena_string(arena, text);
    for (char *at = copy; *at; at++) {
        *at = is_plain(*at) ? *at : '_';
    }
    return copy;
}
