package io.hapax.ingest;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.sql.Token;
import io.hapax.sql.Tokenizer;
import io.hapax.types.Column;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/**
 * Has Values with expressions evaluated under the sender's account, as external data, which takes no grant.
 *
 * <p>External data declares no defaults, so each row gains a flag for each column that has one or is in the key: whether the value asks
 * for the default. The result is RowBinaryWithDefaults, and the commit computes the defaults as the insert would have.
 */
final class ValuesEvaluation {
    private static final Map<String, String> ALL_ROWS_IN_ORDER =
            Map.of("max_threads", "1", "limit", "0", "offset", "0");

    private final List<Column> columns;
    private final int[] defaulted;

    /** One value of a row, and whether it is more than a literal that cannot be NULL. */
    private record Cell(int from, int to, boolean saysDefault, boolean mayBeNull) {}

    ValuesEvaluation(List<Column> columns, List<String> key, InsertSettings settings) {
        boolean computesDefaults = settings.isOn("input_format_defaults_for_omitted_fields");
        this.columns = columns;
        this.defaulted = IntStream.range(0, columns.size())
                .filter(index -> key.contains(columns.get(index).name())
                        || (computesDefaults && !columns.get(index).expression().isEmpty()))
                .toArray();
    }

    Reply open(Sender sender, InputBuffer values) throws IOException {
        var structure = new StringJoiner(", ");
        var row = new StringJoiner(", ", "SELECT concat('', ", ") FROM " + Sender.TABLE + " FORMAT RawBLOB");
        for (int index = 0; index < columns.size(); index++) {
            structure.add("_v" + index + " " + columns.get(index).type());
            String given = "concat('\\x00', formatRow('RowBinary', _v" + index + "))";
            row.add(Arrays.binarySearch(defaulted, index) < 0 ? given : "if(_d" + index + ", '\\x01', " + given + ")");
        }
        Arrays.stream(defaulted).forEach(index -> structure.add("_d" + index + " UInt8"));
        Request.Body rows =
                defaulted.length == 0 ? out -> values.rest().transferTo(out) : out -> copyFlagged(values, out);
        return sender.query(row.toString(), new Sender.Data(structure.toString(), "Values", rows), ALL_ROWS_IN_ORDER);
    }

    private void copyFlagged(InputBuffer values, OutputStream out) throws IOException {
        while (true) {
            var tokens = new Tokenizer(values.bytes(), values.from(), values.to(), values.ended());
            tokens.next();
            tokens.accept(',');
            if (tokens.token() == Token.END || tokens.is(';')) {
                out.write(values.bytes(), values.from(), tokens.end() - values.from());
                return;
            }
            int start = tokens.start();
            List<Cell> cells = tokens.accept('(') ? readCells(tokens) : List.of();
            if (tokens.token() == Token.CUT) {
                if (!values.fillBatch()) {
                    throw BatchPipeline.rowTooLarge();
                }
            } else if (tokens.is(')') && cells.size() == columns.size()) {
                // What may stand between rows is for ClickHouse to say.
                out.write(values.bytes(), values.from(), start - values.from());
                writeFlagged(values.bytes(), cells, out);
                values.moveTo(tokens.end());
            } else {
                throw ErrorCode.SYNTAX_ERROR.because("expected " + columns.size() + " values in parentheses at: "
                        + new String(values.bytes(), start, Math.min(80, values.to() - start), UTF_8));
            }
        }
    }

    /** Stops on the parenthesis that closes the row, or on whatever is wrong. */
    private static List<Cell> readCells(Tokenizer tokens) {
        var cells = new ArrayList<Cell>();
        while (tokens.hasToken() && !tokens.is(')')) {
            cells.add(readCell(tokens));
            tokens.accept(',');
        }
        return cells;
    }

    private static Cell readCell(Tokenizer tokens) {
        int from = tokens.start();
        boolean saysDefault =
                tokens.is("DEFAULT") && (tokens.peek().is(',') || tokens.peek().is(')'));
        // A brace opens a map, which is no SQL expression, unless a query parameter's name follows.
        boolean container = tokens.is('[') || (tokens.is('{') && !tokens.peek().isName());
        boolean hasName = false;
        for (int depth = 0; tokens.hasToken() && (depth > 0 || !(tokens.is(',') || tokens.is(')'))); tokens.next()) {
            depth += tokens.is('(') || tokens.is('[') || tokens.is('{') ? 1 : 0;
            depth -= tokens.is(')') || tokens.is(']') || tokens.is('}') ? 1 : 0;
            hasName |= tokens.isName();
        }
        return new Cell(from, Math.max(from, tokens.previousEnd()), saysDefault, hasName && !container);
    }

    private void writeFlagged(byte[] bytes, List<Cell> cells, OutputStream out) throws IOException {
        int from = cells.get(0).from();
        out.write('(');
        out.write(bytes, from, cells.get(cells.size() - 1).to() - from);
        for (int index : defaulted) {
            Cell cell = cells.get(index);
            out.write(',');
            if (cell.saysDefault()
                    || !cell.mayBeNull()
                    || Insert.isNullable(columns.get(index).type())) {
                out.write(cell.saysDefault() ? '1' : '0');
            } else {
                out.write("isNull(".getBytes(UTF_8));
                out.write(bytes, cell.from(), cell.to() - cell.from());
                out.write(')');
            }
        }
        out.write(')');
    }
}
