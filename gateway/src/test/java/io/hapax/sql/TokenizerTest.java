package io.hapax.sql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.testing.TestEngine;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TokenizerTest {
    private static final String[] PIECES =
            ("0 1 9 0x 0X 0b 1. .5 e E p + - _ a f x b X B G . .. ' '' 'a' \" \"a\" ` `a` \\ \\' /* */ / * -- // # #! ! = < >"
                            + " : | @ ( ) [ ] { } , ; ? ^ % & ~ $ $$ $a$ ‘ ’ “ ” − é \uFEFF \u00A0 \u2003 \n \t \f \0")
                    .split(" ", -1);

    @Test
    void splitsTextWhereClickHouseDoes() {
        Random random = new Random(1);
        assertSplitAlike(Stream.generate(() -> random.ints(1 + random.nextInt(9), 0, PIECES.length + 4)
                        .mapToObj(i -> i < PIECES.length ? PIECES[i] : " ")
                        .collect(joining()))
                .limit(20_000)
                .toList());
    }

    @Test
    void knowsEverySpaceThatClickHouseKnows() {
        assertSplitAlike(IntStream.concat(IntStream.range(0, 0x3100), IntStream.range(0xFE00, 0xFFFF))
                .mapToObj(c -> "a" + (char) c + "b")
                .toList());
    }

    @Test
    void stringsHoldTheBytesThatClickHouseReads() {
        List<String> literals = new ArrayList<>(List.of(
                "''",
                "'a''b'",
                "'\\x41\\xfF'",
                "'\\é'",
                "x''",
                "x'abc'",
                "X'00ff'",
                "b''",
                "b'1'",
                "B'100000001'",
                "$$a\\n'$$",
                "$t$$$ $u$$t$",
                "‘a\\n'’",
                "‘’"));
        IntStream.range(1, 128).filter(c -> c != 'x').forEach(c -> literals.add("'<\\" + (char) c + ">'"));

        String answer = TestEngine.shared().query("SELECT hex(arrayJoin([" + String.join(", ", literals) + "]))");

        assertThat(literals.stream().map(literal -> {
                    byte[] bytes = literal.getBytes(UTF_8);
                    Tokenizer tokens = new Tokenizer(bytes, 0, bytes.length, true);
                    tokens.next();
                    return HexFormat.of().withUpperCase().formatHex(tokens.value());
                }))
                .containsExactly(answer.split("\n", -1));
    }

    private static void assertSplitAlike(List<String> all) {
        // Earlier releases run no statement that has these operators.
        boolean latest = TestEngine.shared().isAtLeast(26, 12);
        List<String> texts = all.stream()
                .filter(text -> latest || !(text.contains("~") || text.contains("|>")))
                .toList();
        assumeTrue(TestEngine.shared().isAtLeast(26, 7), "needs the function tokenizeQuery");
        String rows = texts.stream()
                .map(text -> HexFormat.of().formatHex(text.getBytes(UTF_8)))
                .collect(joining("\n"));
        String query = """
                SELECT arrayStringConcat(arrayMap(t -> concat(t.1, ' ', t.2, ' ', t.3), tokenizeQuery(unhex(line))), ',')
                FROM format(LineAsString, '%s')""".formatted(rows);
        String[] answers = TestEngine.shared()
                .http()
                .parameter("max_query_size", 2 * query.length())
                .parameter("max_threads", 1)
                .query(query)
                .split("\n", -1);
        assertThat(answers).hasSameSizeAs(texts);
        List<String> differences = new ArrayList<>();
        for (int i = 0; i < answers.length; i++) {
            if (!agrees(texts.get(i).getBytes(UTF_8), answers[i])) {
                differences.add(texts.get(i) + " is " + answers[i]);
            }
        }
        assertThat(differences.stream().limit(10)).isEmpty();
    }

    /** Compares up to the first error, after which ClickHouse runs nothing. */
    private static boolean agrees(byte[] text, String answer) {
        Tokenizer tokens = new Tokenizer(text, 0, text.length, true);
        for (String described : answer.split(",", -1)) {
            String[] parts = described.split(" ", -1);
            if (parts[2].equals("Whitespace") || parts[2].equals("Comment")) {
                continue;
            }
            Token found = tokens.next();
            if (found == Token.ERROR) {
                return tokens.isHeredoc() ? !parts[2].equals("HereDoc") : parts[2].startsWith("Error");
            }
            // ClickHouse takes a dot for a number if it is the very first byte, where no statement can have one.
            if (text[0] == '.') {
                return true;
            }
            if (!(tokens.start() + " " + tokens.end() + " " + found)
                    .equals(parts[0] + " " + parts[1] + " " + kind(parts[2]))) {
                return false;
            }
        }
        return tokens.next() == Token.END;
    }

    private static Token kind(String clickHouseName) {
        return switch (clickHouseName) {
            case "BareWord" -> Token.WORD;
            case "QuotedIdentifier" -> Token.QUOTED_NAME;
            case "StringLiteral", "HereDoc" -> Token.STRING;
            case "Number" -> Token.NUMBER;
            default -> clickHouseName.startsWith("Error") ? Token.ERROR : Token.SYMBOL;
        };
    }
}
