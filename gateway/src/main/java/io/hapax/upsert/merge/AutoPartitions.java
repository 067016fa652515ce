package io.hapax.upsert.merge;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.types.ColumnType;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.temporal.ChronoField;
import java.time.temporal.ChronoUnit;
import java.time.temporal.IsoFields;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalField;
import java.time.temporal.TemporalUnit;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** The automatic partitions of a table: one for each period of time, of which only the latest are kept. Immutable. */
public final class AutoPartitions {
    private static final String PREFIX = "table.auto-partition.";
    static final String RETENTION = PREFIX + "num-retention";
    static final String PRECREATE = PREFIX + "num-precreate";

    private enum Unit {
        HOUR("yyyyMMddHH", ChronoUnit.HOURS),
        DAY("yyyyMMdd", ChronoUnit.DAYS),
        MONTH("yyyyMM", ChronoUnit.MONTHS),
        QUARTER("yyyy-Q", IsoFields.QUARTER_YEARS),
        YEAR("yyyy", ChronoUnit.YEARS);

        final String pattern;

        @SuppressWarnings("ImmutableEnumChecker") // The units of java.time are immutable.
        final TemporalUnit length;

        Unit(String pattern, TemporalUnit length) {
            this.pattern = pattern;
            this.length = length;
        }

        /** A pattern cannot fix the quarter to one digit, and the parser needs that to find the end of the year. */
        DateTimeFormatter format() {
            return this == QUARTER
                    ? new DateTimeFormatterBuilder()
                            .appendValue(ChronoField.YEAR, 4)
                            .appendValue(IsoFields.QUARTER_OF_YEAR, 1)
                            .toFormatter(Locale.ROOT)
                    : DateTimeFormatter.ofPattern(pattern, Locale.ROOT);
        }

        LocalDateTime start(LocalDateTime time) {
            LocalDateTime day = time.truncatedTo(ChronoUnit.DAYS);
            return switch (this) {
                case HOUR -> time.truncatedTo(ChronoUnit.HOURS);
                case DAY -> day;
                case MONTH -> day.withDayOfMonth(1);
                case QUARTER -> day.with(IsoFields.DAY_OF_QUARTER, 1);
                case YEAR -> day.withDayOfYear(1);
            };
        }
    }

    public final String column;
    private final Unit unit;
    private final DateTimeFormatter format;
    private final ZoneId zone;
    private final int retention;

    private AutoPartitions(Options options, String column) {
        this.column = column;
        unit = options.choice(PREFIX + "time-unit", Unit.DAY);
        format = options.parsed(
                PREFIX + "time-format",
                unit.format(),
                "a pattern that tells one period from the next, such as '" + unit.pattern + "'",
                pattern -> Optional.of(DateTimeFormatter.ofPattern(pattern, Locale.ROOT))
                        .filter(this::tellsPeriodsApart));
        zone = options.parsed(
                PREFIX + "time-zone", ZoneId.systemDefault(), "a time zone", id -> Optional.of(ZoneId.of(id)));
        retention = options.number(RETENTION, 7, 0, 100_000);
        // A partition comes with its first row, so there is nothing to create ahead.
        var unused = options.number(PRECREATE, 2, 0, 100_000);
    }

    static Optional<AutoPartitions> of(Options options, Declaration table, RowLayout layout) {
        if (!options.flag(PREFIX + "enabled")) {
            return Optional.empty();
        }
        List<String> columns = table.partitionedBy();
        String column = options.text(PREFIX + "key").orElse(columns.size() == 1 ? columns.get(0) : "");
        options.require(
                columns.contains(column)
                        && layout.type(table.names().indexOf(column)).plain().kind() == ColumnType.Kind.STRING,
                "option '" + PREFIX + "enabled' needs a STRING column in PARTITIONED BY, which '" + PREFIX
                        + "key' names if there are several");
        return Optional.of(new AutoPartitions(options, column));
    }

    private boolean tellsPeriodsApart(DateTimeFormatter candidate) {
        LocalDateTime sample = unit.start(LocalDateTime.of(2024, 11, 23, 22, 0));
        return start(candidate.format(sample), candidate).equals(Optional.of(sample));
    }

    /** The name of the oldest partition that is kept at that time. */
    public String oldest(Instant now) {
        return format.format(oldestStart(now));
    }

    public boolean isExpired(String name, Instant now) {
        return start(name, format)
                .filter(start -> start.isBefore(oldestStart(now)))
                .isPresent();
    }

    public void check(String name, Instant now) throws ClickHouseException {
        if (start(name, format).isEmpty()) {
            throw ErrorCode.BAD_ARGUMENTS.because("partition '%s' of column '%s' is malformed; a name looks like '%s'"
                    .formatted(name.substring(0, Math.min(name.length(), 100)), column, oldest(now)));
        }
        if (isExpired(name, now)) {
            throw ErrorCode.BAD_ARGUMENTS.because("partition '%s' of column '%s' has expired; the oldest kept is '%s'"
                    .formatted(name, column, oldest(now)));
        }
    }

    private LocalDateTime oldestStart(Instant now) {
        return unit.start(LocalDateTime.ofInstant(now, zone)).minus(retention, unit.length);
    }

    /** The start of the named period; empty unless the name is spelled exactly as the format would. */
    private Optional<LocalDateTime> start(String name, DateTimeFormatter spelling) {
        try {
            TemporalAccessor fields = spelling.parse(name);
            int month = field(fields, ChronoField.MONTH_OF_YEAR, 3 * field(fields, IsoFields.QUARTER_OF_YEAR, 1) - 2);
            LocalDateTime start = unit.start(LocalDateTime.of(
                    fields.get(ChronoField.YEAR),
                    month,
                    field(fields, ChronoField.DAY_OF_MONTH, 1),
                    field(fields, ChronoField.HOUR_OF_DAY, 0),
                    0));
            return Optional.of(start).filter(any -> spelling.format(start).equals(name));
        } catch (DateTimeException malformed) {
            return Optional.empty();
        }
    }

    private static int field(TemporalAccessor fields, TemporalField field, int byDefault) {
        return fields.isSupported(field) ? (int) fields.getLong(field) : byDefault;
    }

    /** Whether an error message says that a row belongs to a partition which has expired. */
    public static boolean isRefusalOfExpiredRow(String message) {
        return message.matches(
                "(?s)Code: 36\\. DB::Exception: Hapax: partition '.*' has expired; the oldest kept is .*");
    }
}
