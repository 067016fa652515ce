package io.hapax.admin;

import io.vertx.core.Handler;
import io.vertx.ext.web.Route;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.io.IOException;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/** Adds blocking actions to the router. */
record Routes(Router router, Function<Action, Handler<RoutingContext>> toHandler) {
    interface Action {
        Response run(AdminCall call) throws IOException;
    }

    /** The same router, with each action wrapped as it is added. */
    Routes around(UnaryOperator<Action> wrapper) {
        return new Routes(router, toHandler.compose(wrapper));
    }

    void get(String path, Action action) {
        add(router.get(path), action);
    }

    void put(String path, Action action) {
        add(router.put(path), action);
    }

    void post(String path, Action action) {
        add(router.post(path), action);
    }

    void delete(String path, Action action) {
        add(router.delete(path), action);
    }

    /** Normalizing a path would turn the %2E in a database's name into the dot that ends the name. */
    private void add(Route route, Action action) {
        route.useNormalizedPath(false).handler(toHandler.apply(action));
    }
}
