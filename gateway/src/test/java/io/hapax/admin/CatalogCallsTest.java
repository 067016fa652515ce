package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

@Needs(Capability.ACCOUNTS)
class CatalogCallsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final String TABLE = "access.catalogued";
    private static String hidden;

    @BeforeAll
    static void createTables() {
        GATEWAY.query("CREATE TABLE " + TABLE
                + " (id String, ratio Float64, at DateTime DEFAULT now(), short String ALIAS left(id, 1))"
                + " ENGINE = MergeTree ORDER BY id");
        GATEWAY.query("INSERT INTO " + TABLE + " (id) VALUES ('a'), ('b')");
        hidden = GATEWAY.engine().newDatabase() + ".hidden";
        // The command-line doctor would name this table for its setting.
        GATEWAY.query("CREATE TABLE " + hidden
                + " (id String) ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 10000");
    }

    @AfterAll
    static void dropTheTableThatOtherDoctorsWouldFind() {
        GATEWAY.query("DROP TABLE " + hidden);
    }

    @Test
    void anAccountIsShownItsOwnTablesAndTheirColumns() {
        String catalog = GATEWAY.http()
                .path("/admin/catalog")
                .as(Account.READ_ONLY)
                .get()
                .orFail()
                .text();
        JsonArray columns = new JsonObject(GATEWAY.admin(TABLE + "/columns")
                        .as(Account.READ_ONLY)
                        .get()
                        .orFail()
                        .text())
                .getJsonArray("columns");

        assertThat(catalog).doesNotContain(hidden);
        assertThat(new JsonObject(catalog).getJsonArray("tables"))
                .contains(JsonObject.of(
                        "table", TABLE, "path", "/admin/tables/" + TABLE, "engine", "MergeTree", "rows", 2));
        assertThat(columns.getJsonObject(0)).isEqualTo(JsonObject.of("name", "id", "type", "String"));
        assertThat(columns.getJsonObject(1).getString("keyProblem")).contains("floating-point");
        assertThat(columns.getJsonObject(2).getString("default")).isEqualTo("DEFAULT now()");
        assertThat(columns.getJsonObject(3).getString("keyProblem")).contains("not stored");
        assertThat(GATEWAY.admin(hidden + "/columns").as(Account.OWNER).get().status())
                .isEqualTo(403);
        assertThat(GATEWAY.admin("access.absent/columns").get().status()).isEqualTo(404);
    }

    @Test
    void theDoctorJudgesOneTableForThoseWhoCouldGuardIt() {
        Http doctor = GATEWAY.admin(TABLE + "/doctor").as(Account.OWNER);

        String good = doctor.post("{\"key\": [\"id\"]}").orFail().text();
        String bad = doctor.post("{\"key\": [\"ratio\"]}").orFail().text();

        assertThat(good)
                .contains("\"guardable\" : true", "can be guarded on id")
                .doesNotContain("hidden");
        assertThat(bad).contains("\"guardable\" : false", "floating-point");
        assertThat(doctor.post("{}").text()).contains("'key' must list");
        assertThat(doctor.as(Account.SELECTOR).post("{\"key\": [\"id\"]}").status())
                .isEqualTo(403);
    }
}
