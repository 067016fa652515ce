package io.hapax.http;

import io.hapax.sql.Destination;
import io.vertx.core.http.HttpMethod;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a request's method and path ask of ClickHouse. */
sealed interface Endpoint {
    /** A static page or a ping, which needs no login and runs no statement. */
    record Page() implements Endpoint {}

    /** Runs the statement in the request. GET and HEAD are read-only. */
    record Query() implements Endpoint {}

    /**
     * {@code PUT /database/table.format.compression}, with which 26.12 inserts the body.
     *
     * @param tables what the path may mean, since a table's name can hold dots too
     */
    record Upload(List<Destination.Table> tables) implements Endpoint {}

    /** A custom handler, whose effect depends on the server's configuration or release. */
    record Handler() implements Endpoint {}

    Pattern PAGE = Pattern.compile("/(ping|replicas_status|play|dashboard|binary|merges|js/[\\w.-]+|favicon\\.ico)");

    /** Other characters might be read in more than one way. */
    Pattern UPLOAD = Pattern.compile("(?:/([\\w$-]+))?/([\\w$-]+(?:\\.[\\w$-]+){1,8})");

    static Endpoint of(Exchange exchange) {
        HttpMethod method = exchange.request.method();
        String path = exchange.request.path();
        if (method.equals(HttpMethod.OPTIONS)) {
            return new Page();
        }
        if (method.equals(HttpMethod.GET) || method.equals(HttpMethod.HEAD)) {
            boolean page = path.equals("/")
                    ? exchange.request.query() == null
                    : PAGE.matcher(path).matches()
                            && exchange.parameters.get("query").isEmpty();
            return page ? new Page() : new Query();
        }
        if (method.equals(HttpMethod.POST) && Set.of("", "/", "/query").contains(path)) {
            return new Query();
        }
        Matcher upload = UPLOAD.matcher(path);
        if (!method.equals(HttpMethod.PUT) || !upload.matches()) {
            return new Handler();
        }
        var tables = new ArrayList<Destination.Table>();
        String file = upload.group(2);
        for (int dot = file.indexOf('.'); dot >= 0; dot = file.indexOf('.', dot + 1)) {
            tables.add(new Destination.Table(upload.group(1), file.substring(0, dot)));
        }
        return new Upload(tables);
    }
}
