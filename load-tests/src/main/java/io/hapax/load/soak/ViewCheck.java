package io.hapax.load.soak;

import io.hapax.testing.GatewayCalls;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;

/** Plays the operator: repairs the view when the gateway says that it is in doubt, and otherwise expects it to be exact. */
final class ViewCheck {
    private final Deployment deployment;
    private final Clients clients;
    private int checks;
    private int repairs;
    private int wrong;

    ViewCheck(Deployment deployment, Clients clients) {
        this.deployment = deployment;
        this.clients = clients;
    }

    void check() {
        clients.whilePaused(() -> {
            String table = deployment.usage().table();
            // Unlike the status, this waits for a read of the table however long that takes.
            GatewayCalls.patiently()
                    .until(() -> deployment.admin(table + "/verify").post("").status() == 200);
            GatewayCalls.patiently().alias("the view is out of doubt").until(() -> settle(table));
            checks++;
            try {
                deployment.usage().assertViewEqualsTable();
            } catch (AssertionError difference) {
                System.out.println("The view is wrong and not in doubt: " + difference.getMessage());
                wrong++;
            }
        });
    }

    boolean wasAlwaysRight() {
        return wrong == 0;
    }

    /** Returns false if it has to be tried again, as when the table is changing hands. */
    private boolean settle(String table) {
        JsonObject status = deployment.status(table);
        if (!status.getString("state").equals("ready") || status.getInteger("unfinishedCommits") > 0) {
            return false;
        }
        JsonArray doubts = status.getJsonArray("doubts");
        if (doubts.isEmpty()) {
            return true;
        }
        String repair = table + "/doubts/" + doubts.getJsonObject(0).getString("id") + "/repair";
        boolean repaired =
                deployment.admin(repair).post("{\"how\": \"rebuild\"}").status() == 200;
        repairs += repaired ? 1 : 0;
        return repaired;
    }

    @Override
    public String toString() {
        return "The view was checked %d times: %d times in doubt and rebuilt, %d times wrong"
                .formatted(checks, repairs, wrong);
    }
}
