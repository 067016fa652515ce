package io.hapax.load.soak;

import io.hapax.testing.GatewayCalls;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;

/** Plays the operator: repairs the view when the gateway says that it is in doubt, and otherwise expects it to be exact. */
final class ViewAudit {
    private final Site site;
    private final Clients clients;
    private int checks;
    private int repairs;
    private int wrong;

    ViewAudit(Site site, Clients clients) {
        this.site = site;
        this.clients = clients;
    }

    void check() {
        clients.whilePaused(() -> {
            String table = site.usage.table();
            // Unlike the status, this waits for a look at the table however long that takes.
            GatewayCalls.patiently()
                    .until(() -> site.admin(table + "/verify").post("").status() == 200);
            JsonArray doubts = GatewayCalls.patiently()
                    .until(() -> site.status(table), ViewAudit::isSettled)
                    .getJsonArray("doubts");
            if (!doubts.isEmpty()) {
                site.admin(table + "/doubts/" + doubts.getJsonObject(0).getString("id") + "/repair")
                        .post("{\"how\": \"rebuild\"}")
                        .orFail();
                repairs++;
            }
            checks++;
            try {
                site.usage.assertViewEqualsTable();
            } catch (AssertionError difference) {
                System.out.println("The view is wrong and not in doubt: " + difference.getMessage());
                wrong++;
            }
        });
    }

    boolean wasAlwaysRight() {
        return wrong == 0;
    }

    private static boolean isSettled(JsonObject status) {
        return status.getString("state").equals("ready") && status.getInteger("unfinishedCommits") == 0;
    }

    @Override
    public String toString() {
        return "The view was checked %d times: %d times in doubt and rebuilt, %d times wrong"
                .formatted(checks, repairs, wrong);
    }
}
