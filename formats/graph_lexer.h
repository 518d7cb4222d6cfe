/* The tokens of a .tj file. Every function abandons on bad input, with a message that holds only
 * the cause; `blamed` then tells where it lies. */
#pragma once

#include "ir/text.h"

typedef enum {
    TOKEN_LINE_END,
    TOKEN_FILE_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_VALUE, /* %name */
    TOKEN_SIGN
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *start;
    const char *text; /* a string's contents, or the one spelling of a value */
    const char *name; /* of a value; NULL for one that is only numbered */
} Token;

typedef struct {
    Arena *arena;
    const char *begin;
    const char *end;
    const char *next;
    Token token;        /* the one that has not been taken yet */
    const char *blamed; /* the start of the token that was taken last, unless it is set anew */
} Lexer;

typedef struct {
    size_t line;
    size_t column;
} Position;

/* Starts over. */
void lexer_start(Lexer *lexer, const char *bytes, size_t size);
Position lexer_blamed_position(const Lexer *lexer);

Token take(Lexer *lexer);
void skip_line(Lexer *lexer);
void skip_blank_lines(Lexer *lexer);

bool is_at_line_end(const Lexer *lexer);
/* For a word or a sign. */
bool is_at(const Lexer *lexer, const char *text);
bool take_if(Lexer *lexer, const char *text);
void expect(Lexer *lexer, const char *text);
_Noreturn void refuse_token(Lexer *lexer, const char *expected);

Token take_kind(Lexer *lexer, TokenKind kind, const char *expected);
bool is_at_name(const Lexer *lexer);
const char *take_name(Lexer *lexer);
/* Digits, whose sign the caller has taken. */
int64_t take_digits(Lexer *lexer, bool is_negative);
uint64_t take_unsigned(Lexer *lexer);
int64_t take_integer(Lexer *lexer, int64_t lowest, int64_t highest);
/* Takes `key=` if it is next. */
bool take_key(Lexer *lexer, const char *key);
/* Steps through [a, b, c]: tells whether item `index` follows. */
bool take_until_item(Lexer *lexer, int64_t index);
