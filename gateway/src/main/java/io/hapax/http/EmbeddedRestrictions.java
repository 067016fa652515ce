package io.hapax.http;

import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Statement;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import java.io.IOException;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Refuses statements with which the embedded ClickHouse could touch the host's files. */
final class EmbeddedRestrictions {
    /** These name files, and the embedded engine cannot forbid them within a subquery. */
    private static final Predicate<String> FILE_SETTING = Pattern.compile(
                    "\\b(format_template_row|format_template_resultset"
                            + "|format_schema_source|output_format_schema|input_format_record_errors_file_path)\\b")
            .asPredicate();

    private EmbeddedRestrictions() {}

    static void enforce(ClientRequest request, Statement statement) throws IOException {
        if (changesDialect(request, statement)) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "the embedded ClickHouse takes only the dialect clickhouse, since another might hide a file's name");
        }
        if (touchesHostFiles(request, statement)) {
            throw ErrorCode.ACCESS_DENIED.because(
                    "the embedded ClickHouse may not touch the host's files, so INFILE, disk(), sqlite() "
                            + "and settings that name a file are refused");
        }
    }

    /** Refusing SET dialect saves asking for a session's dialect before each statement. */
    private static boolean changesDialect(ClientRequest request, Statement statement) {
        return request.exchange().parameters.namesOtherDialect()
                || (statement instanceof Statement.SessionChange
                        && request.body().anyToken(statement, EmbeddedRestrictions::setsOtherDialect));
    }

    private static boolean setsOtherDialect(Tokenizer tokens) {
        return tokens.isName()
                && tokens.text().equals("dialect")
                && tokens.peek().is('=')
                && !tokens.peek().peek().text().equals("clickhouse");
    }

    private static boolean touchesHostFiles(ClientRequest request, Statement statement) {
        return Stream.concat(request.caller().settings().values().stream(), request.queryParameters().values().stream())
                        .anyMatch(FILE_SETTING)
                || request.body().anyToken(statement, EmbeddedRestrictions::namesFile);
    }

    private static boolean namesFile(Tokenizer tokens) {
        return tokens.is("INFILE")
                || (tokens.isName() && tokens.peek().is('(') && tokens.text().matches("(?i)disk(_.*)?|sqlite"))
                || ((tokens.isName() || tokens.token() == Token.STRING) && FILE_SETTING.test(tokens.text()));
    }
}
