package io.hapax.scan;

import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.time.Year;
import java.util.UUID;

/**
 * Reads dates and times in the ISO forms, and Unix times in 10 digits of seconds or 13 of milliseconds. What ClickHouse
 * would clamp or guess is declined.
 *
 * @param bestEffort whether ClickHouse reads offsets
 */
record DateTimes(TimeZoneOffsets clock, boolean bestEffort) {
    private static final int DATE_LENGTH = 10;
    private static final int DATE_TIME_LENGTH = 19;
    private static final int UNIX_TIME_LENGTH = 10;
    private static final int MAX_FRACTION_DIGITS = 9;
    private static final long SECONDS_PER_DAY = 86_400;
    private static final int FIRST_YEAR = 1900;
    private static final int LAST_YEAR = 2299;
    private static final int[] MONTH_DAYS = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    private static final int DAYS_FROM_YEAR_0_MARCH_TO_1970 = 719_468;

    /** Whether ClickHouse's reader for this kind can take the bytes after a short value for part of it. */
    static boolean mayOverrun(Kind kind, boolean bestEffort) {
        return switch (kind) {
            case DATE, DATE32, TIME, UUID -> true;
            case DATE_TIME, DATE_TIME64 -> !bestEffort;
            default -> false;
        };
    }

    /** Whether the text has a form that ClickHouse's reader for the kind takes whole, and reads no further. */
    static boolean wellFormed(Kind kind, boolean bestEffort, byte[] text, int from, int to) {
        return switch (kind) {
            case DATE, DATE32 -> to - from == DATE_LENGTH && isDate(text, from);
            case UUID -> to - from == 36 || to - from == 32;
            case TIME -> isTime(text, from, to);
            default -> {
                if (kind == Kind.DATE_TIME64 && isUnixMillis(text, from, to)) {
                    yield true;
                }
                int end = secondsEnd(text, from, to);
                boolean iso = bestEffort && end == from + DATE_TIME_LENGTH;
                end = iso || (end >= 0 && kind == Kind.DATE_TIME64) ? fractionEnd(text, end, to) : end;
                yield end == to || (iso && isOffset(text, end, to));
            }
        };
    }

    /** Whether the text counts the type's ticks. Releases disagree on other units, and on these for another scale. */
    static boolean isTicks(ColumnType type, byte[] text, int from, int to) {
        return type.kind() == Kind.DATE_TIME64 && type.parameters().scale() == 3 && isUnixMillis(text, from, to);
    }

    /** From 2001 until 2286. */
    private static boolean isUnixMillis(byte[] text, int from, int to) {
        return to - from == UNIX_TIME_LENGTH + 3 && text[from] != '0' && Numbers.digitsEnd(text, from, to) == to;
    }

    /** The number that ClickHouse stores. */
    long read(ColumnType type, byte[] text, int from, int to) {
        if (isTicks(type, text, from, to)) {
            return Numbers.magnitude(text, from, to, 0);
        }
        boolean plain =
                to - from == DATE_TIME_LENGTH && type.kind() == Kind.DATE_TIME && secondsEnd(text, from, to) == to;
        require(plain || wellFormed(type.kind(), bestEffort, text, from, to));
        if (type.kind() == Kind.DATE || type.kind() == Kind.DATE32) {
            long day = epochDay(text, from);
            require(type.kind() == Kind.DATE32 || day >>> Short.SIZE == 0);
            return day;
        }
        int secondsEnd = plain ? to : secondsEnd(text, from, to);
        require(secondsEnd >= 0);
        int fractionEnd = fractionEnd(text, secondsEnd, to);
        long ticks = epochSecond(text, from, secondsEnd, fractionEnd, to);
        // Releases disagree on whether a fraction counts forwards or backwards before 1970.
        require(ticks >= 0 || fractionEnd == secondsEnd);
        require(type.kind() == Kind.DATE_TIME64 || ticks >>> Integer.SIZE == 0);
        for (int at = secondsEnd + 1; at <= secondsEnd + type.parameters().scale(); at++) {
            require(ticks < Long.MAX_VALUE / 10);
            ticks = ticks * 10 + (at < fractionEnd ? text[at] - '0' : 0);
        }
        return ticks;
    }

    private long epochSecond(byte[] text, int from, int secondsEnd, int offset, int to) {
        if (text[from + 4] != '-') {
            return Numbers.magnitude(text, from, from + UNIX_TIME_LENGTH, 0);
        }
        long local = epochDay(text, from) * SECONDS_PER_DAY;
        if (secondsEnd > from + DATE_LENGTH) {
            int second = pair(text, from + 17);
            require(second < 60);
            local += hoursAndMinutes(text, from + 11, from + 14) + second;
        }
        if (offset == to) {
            return clock.epochSecond(local);
        }
        int ahead = text[offset] == 'Z' ? 0 : hoursAndMinutes(text, offset + 1, to - 2);
        return text[offset] == '-' ? local + ahead : local - ahead;
    }

    private static int hoursAndMinutes(byte[] text, int hourAt, int minuteAt) {
        int hour = pair(text, hourAt);
        int minute = pair(text, minuteAt);
        require(hour < 24 && minute < 60);
        return hour * 3600 + minute * 60;
    }

    private static long epochDay(byte[] text, int at) {
        int year = 100 * pair(text, at) + pair(text, at + 2);
        int month = pair(text, at + 5);
        int day = pair(text, at + 8);
        require(year >= FIRST_YEAR && year <= LAST_YEAR && month >= 1 && month <= 12);
        require(day >= 1 && (day <= MONTH_DAYS[month - 1] || (month == 2 && day == 29 && Year.isLeap(year))));
        // Counting years from March puts the leap day last.
        int years = month > 2 ? year : year - 1;
        int dayOfYear = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
        return 365L * years + years / 4 - years / 100 + years / 400 + dayOfYear - DAYS_FROM_YEAR_0_MARCH_TO_1970;
    }

    /** The end of a date and time, a lone date or a Unix time; negative if there is none. */
    private static int secondsEnd(byte[] text, int from, int to) {
        if (to - from < DATE_LENGTH) {
            return -1;
        }
        if (!isDate(text, from)) {
            boolean unixTime = text[from] != '0' && Numbers.digitsEnd(text, from, to) == from + UNIX_TIME_LENGTH;
            return unixTime ? from + UNIX_TIME_LENGTH : -1;
        }
        if (to - from < DATE_TIME_LENGTH) {
            return to - from == DATE_LENGTH ? to : -1;
        }
        boolean time = (text[from + 10] == ' ' || text[from + 10] == 'T') && isTriple(text, from + 11, ':');
        return time ? from + DATE_TIME_LENGTH : -1;
    }

    private static int fractionEnd(byte[] text, int at, int to) {
        int end = at < to && text[at] == '.' ? Numbers.digitsEnd(text, at + 1, to) : at;
        return end > at + 1 && end <= at + 1 + MAX_FRACTION_DIGITS ? end : at;
    }

    private static boolean isOffset(byte[] text, int at, int to) {
        int length = to - at;
        if (length == 1) {
            return text[at] == 'Z';
        }
        return (length == 5 || (length == 6 && text[at + 3] == ':'))
                && (text[at] == '+' || text[at] == '-')
                && isPair(text, at + 1)
                && isPair(text, to - 2);
    }

    private static boolean isTime(byte[] text, int from, int to) {
        int at = from < to && text[from] == '-' ? from + 1 : from;
        at += to - at > 8 && Input.isDigit(text[at]) && text[at + 3] == ':' ? 1 : 0;
        return to - at >= 8 && isTriple(text, at, ':') && fractionEnd(text, at + 8, to) == to;
    }

    private static boolean isDate(byte[] text, int at) {
        return isPair(text, at) && isTriple(text, at + 2, '-');
    }

    /** Whether eight bytes are three pairs of digits with this separator between them. */
    private static boolean isTriple(byte[] text, int at, char separator) {
        long offsets = Input.word(text, at) ^ (0x3030003030003030L | separator * 0x0000010000010000L);
        return (((offsets + 0x76767F76767F7676L) | offsets) & 0x8080808080808080L) == 0;
    }

    private static boolean isPair(byte[] text, int at) {
        return Input.isDigit(text[at]) && Input.isDigit(text[at + 1]);
    }

    /** The two digits at that place. */
    private static int pair(byte[] text, int at) {
        return 10 * text[at] + text[at + 1] - 11 * '0';
    }

    private static void require(boolean condition) {
        Scan.require(condition, FallbackReason.KEY_SPELLING);
    }
}
