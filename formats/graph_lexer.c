#include "formats/graph_lexer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "ir/literal.h"

enum {
    NO_BYTE = -1
};

static int peek(const Lexer *lexer, ptrdiff_t ahead) {
    return ahead < lexer->end - lexer->next ? (unsigned char)lexer->next[ahead] : NO_BYTE;
}

static bool skip_bytes(Lexer *lexer, const char *bytes) {
    size_t length = strlen(bytes);
    if ((size_t)(lexer->end - lexer->next) < length || memcmp(lexer->next, bytes, length) != 0) {
        return false;
    }
    lexer->next += length;
    return true;
}

static void skip_while(Lexer *lexer, bool (*belongs)(int byte)) {
    while (belongs(peek(lexer, 0))) {
        lexer->next++;
    }
}

static bool is_blank(int byte) {
    return byte == ' ' || byte == '\t';
}

static bool is_within_line(int byte) {
    return byte != NO_BYTE && byte != '\n' && byte != '\r';
}

static _Noreturn void refuse_here(Lexer *lexer, const char *cause) {
    lexer->blamed = lexer->next;
    abandon(TJ_BAD_FILE, "%s", cause);
}

static const char *text_since(const Lexer *lexer, const char *start) {
    size_t length = (size_t)(lexer->next - start);
    return memcpy(arena_allocate(lexer->arena, length + 1), start, length);
}

static const char *scan_while(Lexer *lexer, bool (*belongs)(int byte)) {
    const char *start = lexer->next;
    skip_while(lexer, belongs);
    return text_since(lexer, start);
}

static const char *scan_number(Lexer *lexer) {
    const char *start = lexer->next;
    skip_while(lexer, is_name_part);
    bool has_exponent = lexer->next[-1] == 'e' || lexer->next[-1] == 'E';
    if (has_exponent && (skip_bytes(lexer, "-") || skip_bytes(lexer, "+"))) {
        skip_while(lexer, is_name_part);
    }
    return text_since(lexer, start);
}

static int scan_escape(Lexer *lexer) {
    int kind = peek(lexer, 1);
    if (kind == '"' || kind == '\\') {
        lexer->next += 2;
        return kind;
    }
    char digits[] = {(char)peek(lexer, 2), (char)peek(lexer, 3), '\0'};
    long byte = strtol(digits, NULL, 16);
    if (kind != 'x' || strspn(digits, "0123456789abcdefABCDEF") != 2 || byte == 0) {
        refuse_here(lexer, "the escapes are \\\", \\\\ and \\x01 to \\xff");
    }
    lexer->next += 4;
    return (int)byte;
}

static const char *scan_string(Lexer *lexer) {
    Text text = {.arena = lexer->arena};
    lexer->next++;
    while (!skip_bytes(lexer, "\"")) {
        int byte = peek(lexer, 0);
        if (!is_within_line(byte) || byte == '\0') {
            refuse_here(lexer, "a string lacks its closing quote");
        }
        text_add(&text, "%c", byte == '\\' ? scan_escape(lexer) : *lexer->next++);
    }
    return text_string(&text);
}

static void scan_value(Lexer *lexer, Token *token) {
    lexer->next++;
    if (is_digit(peek(lexer, 0))) {
        token->text = scan_while(lexer, is_digit);
        return;
    }
    token->name = peek(lexer, 0) == '"' ? scan_string(lexer) : scan_while(lexer, is_name_part);
    if (!token->name[0]) {
        refuse_here(lexer, "expected a name or a number after %");
    }
    token->text = name_spelling(lexer->arena, token->name);
    if (peek(lexer, 0) == '/' && is_digit(peek(lexer, 1))) {
        lexer->next++;
        const char *number = scan_while(lexer, is_digit);
        token->text = arena_format(lexer->arena, "%s/%s", token->text, number);
        token->name = NULL;
    }
}

static const char *scan_sign(Lexer *lexer) {
    static const char *const SIGNS[] = {"==", "!=", "<=", ">=", "<", ">", "=", ",",
                                        ":",  "[",  "]",  "(",  ")", "+", "-", "*"};
    for (int i = 0; i < LENGTH(SIGNS); i++) {
        if (skip_bytes(lexer, SIGNS[i])) {
            return SIGNS[i];
        }
    }
    int byte = peek(lexer, 0);
    bool is_visible = byte > ' ' && byte < 0x7f;
    refuse_here(lexer, is_visible ? arena_format(lexer->arena, "unexpected '%c'", byte)
                                  : arena_format(lexer->arena,
                                                 "unexpected byte 0x%02x: the text must be UTF-8, "
                                                 "and ASCII outside quotes and comments",
                                                 (unsigned)byte));
}

static Token scan(Lexer *lexer) {
    skip_while(lexer, is_blank);
    if (peek(lexer, 0) == '#') {
        skip_while(lexer, is_within_line);
    }
    const char *start = lexer->next;
    int byte = peek(lexer, 0);
    if (byte == NO_BYTE) {
        return (Token){TOKEN_FILE_END, start, .text = ""};
    }
    if (skip_bytes(lexer, "\n") || skip_bytes(lexer, "\r")) {
        return (Token){TOKEN_LINE_END, start, .text = ""};
    }
    if (is_name_start(byte)) {
        return (Token){TOKEN_WORD, start, .text = scan_while(lexer, is_name_part)};
    }
    if (is_digit(byte) || byte == '.') {
        return (Token){TOKEN_NUMBER, start, .text = scan_number(lexer)};
    }
    if (byte == '"') {
        return (Token){TOKEN_STRING, start, .text = scan_string(lexer)};
    }
    if (byte == '%') {
        Token token = {TOKEN_VALUE, .start = start};
        scan_value(lexer, &token);
        return token;
    }
    return (Token){TOKEN_SIGN, start, .text = scan_sign(lexer)};
}

void lexer_start(Lexer *lexer, const char *bytes, size_t size) {
    lexer->next = bytes;
    lexer->end = bytes + size;
    skip_bytes(lexer, "\xef\xbb\xbf"); /* a byte order mark */
    lexer->begin = lexer->blamed = lexer->next;
    lexer->token = scan(lexer);
}

Position lexer_blamed_position(const Lexer *lexer) {
    Position position = {1, 1};
    for (const char *at = lexer->begin; at < lexer->blamed; at++) {
        bool continues_character = (*at & 0xc0) == 0x80;
        if (*at == '\r' || (*at == '\n' && (at == lexer->begin || at[-1] != '\r'))) {
            position = (Position){position.line + 1, 1};
        } else if (*at != '\n' && !continues_character) {
            position.column++;
        }
    }
    return position;
}

Token take(Lexer *lexer) {
    Token token = lexer->token;
    lexer->token = scan(lexer);
    lexer->blamed = token.start;
    return token;
}

void skip_line(Lexer *lexer) {
    if (lexer->token.kind != TOKEN_LINE_END) {
        skip_while(lexer, is_within_line);
        take(lexer);
    }
}

void skip_blank_lines(Lexer *lexer) {
    while (lexer->token.kind == TOKEN_LINE_END) {
        take(lexer);
    }
}

bool is_at_line_end(const Lexer *lexer) {
    return lexer->token.kind == TOKEN_LINE_END || lexer->token.kind == TOKEN_FILE_END;
}

bool is_at(const Lexer *lexer, const char *text) {
    const Token *token = &lexer->token;
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SIGN) &&
           strcmp(token->text, text) == 0;
}

bool take_if(Lexer *lexer, const char *text) {
    bool is_next = is_at(lexer, text);
    if (is_next) {
        take(lexer);
    }
    return is_next;
}

void refuse_token(Lexer *lexer, const char *expected) {
    const Token *token = &lexer->token;
    lexer->blamed = token->start;
    if (is_at_line_end(lexer)) {
        abandon(TJ_BAD_FILE, "expected %s, but the %s ends", expected,
                token->kind == TOKEN_LINE_END ? "line" : "file");
    }
    abandon(TJ_BAD_FILE, "expected %s, but found '%.*s'", expected,
            (int)min_i64(lexer->next - token->start, 80), token->start);
}

void expect(Lexer *lexer, const char *text) {
    if (!take_if(lexer, text)) {
        refuse_token(lexer, arena_format(lexer->arena, "'%s'", text));
    }
}

Token take_kind(Lexer *lexer, TokenKind kind, const char *expected) {
    if (lexer->token.kind != kind) {
        refuse_token(lexer, expected);
    }
    return take(lexer);
}

bool is_at_name(const Lexer *lexer) {
    const Token *token = &lexer->token;
    return token->kind == TOKEN_WORD || (token->kind == TOKEN_STRING && token->text[0]);
}

const char *take_name(Lexer *lexer) {
    if (!is_at_name(lexer)) {
        refuse_token(lexer, "a name");
    }
    return take(lexer).text;
}

static uint64_t take_magnitude(Lexer *lexer, uint64_t highest) {
    const char *digits = lexer->token.text;
    if (lexer->token.kind != TOKEN_NUMBER || digits[strspn(digits, "0123456789")] != '\0') {
        refuse_token(lexer, "an integer");
    }
    take(lexer);
    errno = 0;
    uint64_t magnitude = strtoull(digits, NULL, 10);
    if (errno == ERANGE || magnitude > highest) {
        abandon(TJ_BAD_FILE, "%.80s does not fit 64 bits", digits);
    }
    return magnitude;
}

uint64_t take_unsigned(Lexer *lexer) {
    return take_magnitude(lexer, UINT64_MAX);
}

int64_t take_digits(Lexer *lexer, bool is_negative) {
    uint64_t magnitude = take_magnitude(lexer, (uint64_t)INT64_MAX + is_negative);
    return (int64_t)(is_negative ? -magnitude : magnitude);
}

int64_t take_integer(Lexer *lexer, int64_t lowest, int64_t highest) {
    int64_t value = take_digits(lexer, take_if(lexer, "-"));
    if (value < lowest || value > highest) {
        abandon(TJ_BAD_FILE, "%" PRId64 " is not in [%" PRId64 ", %" PRId64 "]", value, lowest,
                highest);
    }
    return value;
}

bool take_key(Lexer *lexer, const char *key) {
    bool is_next = take_if(lexer, key);
    if (is_next) {
        expect(lexer, "=");
    }
    return is_next;
}

bool take_until_item(Lexer *lexer, int64_t index) {
    if (index == 0) {
        expect(lexer, "[");
    }
    if (take_if(lexer, "]")) {
        return false;
    }
    if (index > 0 && !take_if(lexer, ",")) {
        refuse_token(lexer, "',' or ']'");
    }
    return true;
}
