package io.hapax.scan;

import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A format that has a scanner. */
record Format(Family family, Variant variant) {
    private static final Map<String, Format> BY_NAME = new HashMap<>();

    /** Formats that share a scanner, with the word by which their settings are known. */
    enum Family {
        JSON("JSONEachRow", "json"),
        JSON_COMPACT("JSONCompactEachRow", "json"),
        CSV("CSV", "csv"),
        TSV("TabSeparated", "tsv"),
        VALUES("Values", "values"),
        ROW_BINARY("RowBinary", "binary"),
        NATIVE("Native", "native");

        final String baseName;
        final String settingsWord;

        Family(String baseName, String settingsWord) {
            this.baseName = baseName;
            this.settingsWord = settingsWord;
        }

        boolean binary() {
            return this == ROW_BINARY || this == NATIVE;
        }
    }

    /** What a format's name ends in. */
    enum Variant {
        PLAIN(""),
        NAMES("WithNames"),
        NAMES_AND_TYPES("WithNamesAndTypes"),
        DEFAULTS("WithDefaults");

        final String suffix;

        Variant(String suffix) {
            this.suffix = suffix;
        }
    }

    static {
        for (Family family : Family.values()) {
            define(family.baseName, family, Variant.PLAIN);
        }
        for (Variant header : new Variant[] {Variant.NAMES, Variant.NAMES_AND_TYPES}) {
            for (Family family : new Family[] {Family.JSON_COMPACT, Family.CSV, Family.TSV, Family.ROW_BINARY}) {
                define(family.baseName, family, header);
            }
            define("TSV", Family.TSV, header);
        }
        define("TSV", Family.TSV, Variant.PLAIN);
        define("RowBinary", Family.ROW_BINARY, Variant.DEFAULTS);
        for (String alias : new String[] {"JSONLines", "NDJSON", "JSONL"}) {
            define(alias, Family.JSON, Variant.PLAIN);
        }
    }

    private static void define(String base, Family family, Variant variant) {
        BY_NAME.put((base + variant.suffix).toLowerCase(Locale.ROOT), new Format(family, variant));
    }

    static @Nullable Format named(String name) {
        return BY_NAME.get(name.toLowerCase(Locale.ROOT));
    }

    String name() {
        return family.baseName + variant.suffix;
    }

    boolean hasNames() {
        return variant == Variant.NAMES || hasTypes();
    }

    boolean hasTypes() {
        return variant == Variant.NAMES_AND_TYPES;
    }
}
