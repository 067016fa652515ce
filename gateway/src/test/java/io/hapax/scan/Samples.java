package io.hapax.scan;

import io.hapax.types.TableSchema;
import java.util.List;

/** A small table, and the same three rows in each text format, written as awkwardly as people do. */
final class Samples {
    static final TableSchema SCHEMA = Insert.schema(
            List.of("k", "n"), "d Date", "k String", "t DateTime", "a Array(String)", "n Nullable(Int16)", "s String");

    static final List<String> KEYS = List.of("0161000100", "0362226301", "03C3A90A00FEFF");

    static final List<Insert> TEXT = List.of(
            Insert.of("JSONEachRow", """
                    \uFEFF{"d":"2024-01-02","k":"a","t":"2024-01-02 03:04:05","a":["}"],"n":1,"s":"\\\\"}\r
                    { "n" : null , "\\u006b" : "b\\"c", "other":{"k":[1,{}]}, "S":true },
                    {"k":"\\u00e9\\n","n":"-2","t":1704164645}"""),
            Insert.of("jsonlines", """
                    [{"k":"a","n":1}, {"k":"b\\"c","n":null},
                     {"k":"é\\n","n":-2}]
                    """),
            Insert.of("JSONCompactEachRow", """
                    ["2024-01-02", "a", "2024-01-02 03:04:05", ["]"], 1, "x"],
                    ["2024-01-02","b\\"c",1704164645,[],null,{"a":1}] ["2024-01-02","é\\n",null,[],-2,""]
                    """),
            Insert.of("JSONCompactEachRowWithNames", """
                    ["n", "other", "k"], [1, [], "a"]
                    [null, 1, "b\\"c"][-2, "", "é\\n"]"""),
            Insert.of("CSV", """
                    \uFEFF2024-01-02, a ,2024-01-02 03:04:05,"['x']",1,x"y\r
                    "2024-01-02","b""c","2024-01-02T03:04:05Z",[],\\N,"1,\n2"
                    \r2024-01-02,"é\n",,[],-2,z"""),
            Insert.of("CSV", "n;k\r\nNullable(Int16);String\r\n1;a\r\n\\N;b\"c\r\n-2;\"é\n\"\r\n")
                    .under("format_csv_delimiter", ";"),
            Insert.of("TSV", """
                    2024-01-02\t\\x61\t2024-01-02 03:04:05\t['\\t','']\t1\tx\\
                    y
                    2024-01-02\tb"c\t1704164645\t[]\t\\N\t\r
                    \\N\té\\n\t2024-01-02\t[]\t-2\t\\\\"""),
            Insert.of("TSVWithNames", "\uFEFFother\tk\tn\n\ta\t1\nk\tb\"c\t\\N\n\\N\té\\n\t-2\n"),
            Insert.of("Values", """
                    ('2024-01-02', 'a', '2024-01-02 03:04:05', ['),(', ''''], 1, 'it''s'),
                    ( DEFAULT,'b"c',1704164645,[ ],NULL,null ) ('2024-01-02','é\\n',0,[],-2,'\\\\');
                    """));

    private Samples() {}
}
