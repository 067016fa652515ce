package io.hapax.sql;

import java.util.Arrays;

/** Finds where one token starts and ends, for a {@link Tokenizer}. One thread at a time. */
final class Lexer {
    private static final int NONE = -1;
    private static final int MINUS_SIGN = 0xE28892;
    private static final int LEFT_SINGLE_QUOTE = 0xE28098;
    private static final int LEFT_DOUBLE_QUOTE = 0xE2809C;

    private final byte[] bytes;
    private final int limit;
    private int start;
    private int end;
    private boolean lookedPastLimit;

    Lexer(byte[] bytes, int limit) {
        this.bytes = bytes;
        this.limit = limit;
    }

    /** Reads the first token at or after {@code from}. The one before it decides how digits and dots are read. */
    Token scan(int from, boolean afterDot, boolean afterOperand) {
        end = from;
        return skipBlanks() ? read(afterDot, afterOperand) : Token.ERROR;
    }

    int start() {
        return start;
    }

    int end() {
        return end;
    }

    /** Whether more bytes could have made the token another. */
    boolean lookedPastLimit() {
        return lookedPastLimit;
    }

    /** Every read of the text goes through here, so no token can depend unnoticed on bytes yet to come. */
    private int at(int index) {
        if (index < limit) {
            return bytes[index] & 0xFF;
        }
        lookedPastLimit = true;
        return NONE;
    }

    private int threeBytesAt(int index) {
        return at(index) << 16 | at(index + 1) << 8 | at(index + 2);
    }

    /** Returns false if a comment is never closed. */
    private boolean skipBlanks() {
        while (true) {
            start = end;
            int c = at(end);
            if (c == ' ' || (c >= '\t' && c <= '\r')) {
                end++;
            } else if (c == 0xC2 && (at(end + 1) == 0x85 || at(end + 1) == 0xA0)) {
                end += 2;
            } else if (c >= 0xE1 && isWideSpace(threeBytesAt(end))) {
                end += 3;
            } else if (((c == '-' || c == '/') && at(end + 1) == c)
                    || (c == '#' && (at(end + 1) == ' ' || at(end + 1) == '!'))) {
                while (at(end) != '\n' && at(end) != NONE) {
                    end++;
                }
            } else if (c != '/' || at(end + 1) != '*') {
                return true;
            } else if (!skipBlockComment()) {
                return false;
            }
        }
    }

    private boolean skipBlockComment() {
        int depth = 0;
        do {
            int c = at(end);
            if (c == NONE) {
                return false;
            } else if (c == '/' && at(end + 1) == '*') {
                depth++;
                end++;
            } else if (c == '*' && at(end + 1) == '/') {
                depth--;
                end++;
            }
            end++;
        } while (depth > 0);
        return true;
    }

    private Token read(boolean afterDot, boolean afterOperand) {
        int c = at(start);
        if (c == NONE) {
            return Token.END;
        }
        end++;
        return switch (c) {
            case '(', ')', '[', ']', '{', '}', ',', ';', '+', '*', '/', '%', '?', '^' -> Token.SYMBOL;
            case '\'' -> quoted(c, Token.STRING);
            case '"', '`' -> quoted(c, Token.QUOTED_NAME);
            case '=', ':', '@' -> symbolWithOptional(c);
            case '|' -> take('>') ? Token.SYMBOL : symbolWithOptional(c);
            case '~' -> symbolWithOptional('*');
            case '-' -> symbolWithOptional('>');
            case '>' -> symbolWithOptional('=');
            case '<' -> {
                take('=');
                yield symbolWithOptional('>');
            }
            case '!' -> take('=') ? Token.SYMBOL : take('~') ? symbolWithOptional('*') : Token.ERROR;
            case '\\' -> take('G') ? Token.SYMBOL : Token.ERROR;
            case '.' -> afterOperand || !isDigit(at(end), false) ? Token.SYMBOL : fraction();
            case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9' -> number(afterDot);
            case '$' -> dollar();
            case 'x', 'X', 'b', 'B' -> at(end) == '\'' && at(end + 1) != NONE ? digitString(c) : word();
            default -> isWord(c) ? word() : beyondAscii(c);
        };
    }

    private boolean take(int c) {
        boolean found = at(end) == c;
        end += found ? 1 : 0;
        return found;
    }

    private Token symbolWithOptional(int second) {
        take(second);
        return Token.SYMBOL;
    }

    private Token unclosed() {
        end = limit;
        lookedPastLimit = true;
        return Token.ERROR;
    }

    private Token word() {
        while (isWord(at(end)) || at(end) == '$') {
            end++;
        }
        return Token.WORD;
    }

    private int wordEnd(int from) {
        int index = from;
        while (isWord(at(index))) {
            index++;
        }
        return index;
    }

    private Token quoted(int quote, Token kind) {
        while (end < limit) {
            int c = bytes[end++];
            if (c == '\\') {
                end++;
            } else if (c == quote && !take(quote)) {
                return kind;
            }
        }
        return unclosed();
    }

    private Token digitString(int prefix) {
        end++;
        boolean hex = lower(prefix) == 'x';
        while (hex ? isDigit(at(end), true) : at(end) == '0' || at(end) == '1') {
            end++;
        }
        return take('\'') ? Token.STRING : unclosed();
    }

    private Token dollar() {
        int tagEnd = wordEnd(end);
        if (at(tagEnd) != '$') {
            return tagEnd == end ? Token.SYMBOL : word();
        }
        int length = tagEnd + 1 - start;
        for (int i = tagEnd + 1; i + length <= limit; i++) {
            if (bytes[i] == '$' && Arrays.equals(bytes, i, i + length, bytes, start, start + length)) {
                end = i + length;
                return Token.STRING;
            }
        }
        return unclosed();
    }

    private Token beyondAscii(int first) {
        int character = first == 0xE2 ? threeBytesAt(start) : NONE;
        if (character == MINUS_SIGN) {
            end = start + 3;
            return Token.SYMBOL;
        }
        if (character == LEFT_SINGLE_QUOTE || character == LEFT_DOUBLE_QUOTE) {
            for (end = start + 6; end <= limit; end++) {
                if (threeBytesAt(end - 3) == character + 1) {
                    return character == LEFT_SINGLE_QUOTE ? Token.STRING : Token.QUOTED_NAME;
                }
            }
            return unclosed();
        }
        while (first >= 0x80 && (at(end) & 0xC0) == 0x80) {
            end++;
        }
        return Token.ERROR;
    }

    /** After a dot only digits count, so that {@code t.1.2} is two tuple accesses. */
    private Token number(boolean afterDot) {
        int base = afterDot || at(start) != '0' ? NONE : lower(at(end));
        boolean hex = base == 'x' && isDigit(at(end + 1), true);
        if (hex || (base == 'b' && (at(end + 1) == '0' || at(end + 1) == '1'))) {
            end++;
        }
        skipDigits(hex);
        if (!afterDot) {
            if (take('.')) {
                skipDigits(hex);
            }
            skipExponent(hex ? 'p' : 'e');
        }
        if (!isWord(at(end))) {
            return Token.NUMBER;
        }
        end = wordEnd(end);
        return wordEnd(start) == end ? Token.WORD : Token.ERROR;
    }

    private Token fraction() {
        skipDigits(false);
        skipExponent('e');
        return Token.NUMBER;
    }

    private void skipDigits(boolean hex) {
        while (isDigit(at(end), hex) || (at(end) == '_' && isDigit(at(end - 1), hex) && isDigit(at(end + 1), hex))) {
            end++;
        }
    }

    private void skipExponent(int mark) {
        if (lower(at(end)) == mark && at(end + 1) != NONE) {
            end++;
            if ((at(end) == '-' || at(end) == '+') && at(end + 1) != NONE) {
                end++;
            }
            skipDigits(false);
        }
    }

    /** Lower-cases a letter. A non-letter stays a non-letter. */
    private static int lower(int c) {
        return c | 0x20;
    }

    private static boolean isDigit(int c, boolean hex) {
        return (c >= '0' && c <= '9') || (hex && lower(c) >= 'a' && lower(c) <= 'f');
    }

    private static boolean isWord(int c) {
        return (lower(c) >= 'a' && lower(c) <= 'z') || isDigit(c, false) || c == '_';
    }

    /** Whether three UTF-8 bytes, the first one highest, are a space, a joiner or the byte order mark. */
    private static boolean isWideSpace(int utf8) {
        return switch (utf8) {
            case 0xE1A08E, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE281A0, 0xE38080, 0xEFBBBF -> true;
            default -> utf8 >= 0xE28080 && utf8 <= 0xE2808D;
        };
    }
}
