package io.hapax.http;

import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Statement;
import io.hapax.sql.Token;
import java.io.IOException;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Statements that the embedded ClickHouse is not sent, because they could touch the host's files. */
final class Prohibitions {
    /** These name files, and the embedded engine cannot forbid them within a subquery. */
    private static final Pattern FILE_SETTING = Pattern.compile("\\b(format_template_row|format_template_resultset"
            + "|format_schema_source|output_format_schema|input_format_record_errors_file_path)\\b");

    private Prohibitions() {}

    static void enforce(Call call, Statement statement) throws IOException {
        if (changesDialect(call, statement)) {
            throw ErrorCode.QUERY_IS_PROHIBITED.because(
                    "the embedded ClickHouse takes only the dialect clickhouse, since another might hide a file's name");
        }
        if (touchesHostFiles(call, statement)) {
            throw ErrorCode.ACCESS_DENIED.because(
                    "the embedded ClickHouse may not touch the host's files, so INFILE, disk(), sqlite() "
                            + "and settings that name a file are refused");
        }
    }

    /** A session's dialect is refused where it is set, which spares asking before each statement. */
    private static boolean changesDialect(Call call, Statement statement) {
        return call.exchange().parameters.namesOtherDialect()
                || (statement instanceof Statement.SessionChange
                        && call.payload()
                                .anyToken(
                                        statement,
                                        tokens -> tokens.isName()
                                                && tokens.text().equals("dialect")
                                                && tokens.peek().is('=')
                                                && !tokens.peek().peek().text().equals("clickhouse")));
    }

    private static boolean touchesHostFiles(Call call, Statement statement) {
        return Stream.concat(call.caller().settings().values().stream(), call.queryParameters().values().stream())
                        .anyMatch(FILE_SETTING.asPredicate())
                || call.payload()
                        .anyToken(
                                statement,
                                tokens -> tokens.is("INFILE")
                                        || (tokens.isName()
                                                && tokens.peek().is('(')
                                                && tokens.text().matches("(?i)disk(_.*)?|sqlite"))
                                        || ((tokens.isName() || tokens.token() == Token.STRING)
                                                && FILE_SETTING
                                                        .matcher(tokens.text())
                                                        .find()));
    }
}
