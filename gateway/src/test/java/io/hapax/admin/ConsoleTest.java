package io.hapax.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;

/** The console's flows in a real browser. Those of Kafka sources are in {@code SourceConsoleTest}. */
class ConsoleTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final String MARKUP = "<img src=x onerror=alert(1)>";
    private static Browser browser;

    @BeforeAll
    static void startTheBrowser() {
        browser = new Browser();
    }

    @AfterEach
    void noScriptFailedAndNoTextBecameMarkup() {
        assertThat(browser.errors()).isEmpty();
        assertThat(browser.driver.findElements(By.cssSelector(":is(main, dialog) :is(img:not([width]), b, i)")))
                .isEmpty();
    }

    @AfterAll
    static void closeTheBrowser() {
        if (browser != null) {
            browser.close();
        }
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void anOwnerObservesEnforcesAndReleasesATableWhoseNamesStayText() {
        String name = "access.a.b, '`" + MARKUP;
        String quoted = "`access`.`a.b, '\\`" + MARKUP + "`";
        GATEWAY.query("CREATE TABLE " + quoted + " (`<b>id, x` String, n UInt64) ENGINE = MergeTree ORDER BY n");
        browser.signIn(GATEWAY.url(), "guard", Account.OWNER.user(), "wrong");
        browser.see("#login", "not accepted");
        browser.type("password", Account.OWNER.password() + Keys.ENTER);

        browser.click(name);
        browser.click("<b>id, x");
        browser.click("Check this key");
        browser.see("#doctor", "can be guarded", "checks passed");
        browser.click("Start observing");
        browser.see(".page-header", name, "Observing");
        GATEWAY.insert(quoted, "TSV", MARKUP + "\t18446744073709551615\n").orFail();
        browser.confirm("Enforce…", "a row whose key is known is dropped");
        browser.see(".page-header", "Enforcing");
        GATEWAY.insert(quoted, "TSV", (MARKUP + "\t7\n").repeat(3)).orFail();

        browser.click("Recent duplicates");
        browser.see(
                "#duplicates",
                "Differs in n",
                "Stored " + MARKUP + " 18446744073709551615",
                "Dropped " + MARKUP + " 7");
        assertThat(GATEWAY.query(browser.find(".sql pre").getText()).lines()).hasSize(3);
        browser.click("Key search");
        browser.type("<b>id, x", MARKUP + Keys.ENTER);
        browser.see(".outcome", "Known", MARKUP, "18446744073709551615");
        browser.type("<b>id, x", "another" + Keys.ENTER);
        browser.see(".outcome", "Not known");
        browser.click("Overview");
        browser.see("#traffic", "75.0%", "Rows per second", "Duplicate rate");
        assertThat(browser.driver.executeScript("return localStorage.length + sessionStorage.length + document.cookie"))
                .isEqualTo("0");

        browser.click("Settings");
        browser.click("Release…");
        browser.see("dialog", "duplicates included");
        assertThat(browser.find("dialog [type=submit]").isEnabled()).isFalse();
        browser.type("confirmation", name + Keys.ENTER);
        browser.see("#toast", name + " is released");
    }

    @Test
    @Tag("long")
    void duplicatesAreShownBeforeGuardingThenRemovedAndAKeyIsErased() {
        Usage usage = Usage.create(GATEWAY.engine());
        usage.storeDirectly(List.of(1, 2, 1500));
        usage.storeDirectly(List.of(1500));
        open("guard/" + usage.table());
        browser.click("id");
        browser.click("Check this key");
        browser.see("#preview", "25.0% of 4", "-1,500");
        browser.click("Enforce");
        browser.click("Start enforcing");

        browser.click("Review and remove");
        browser.confirm("Remove duplicates…", "Remove 1 duplicate row?", "-1,500", usage.view());
        browser.see("#cleanup", "1 row removed", "No two of its 3 rows share a key");
        GATEWAY.query(browser.find("#cleanup pre").getText());
        browser.confirm("Repair…", "may still count 1 removed duplicate");
        browser.see("#toast", "is repaired");
        usage.assertViewEqualsTable();
        browser.click("Verify now");
        browser.see("#verify", "The table and the guard agree");

        browser.click("Key search");
        browser.type("id", "m-2" + Keys.ENTER);
        browser.click("Erase…");
        browser.see("dialog", "physically removed", "m-2");
        browser.click("I understand");
        browser.click("Erase for good");
        browser.see("dialog", "Erased", "What remains");
        browser.click("Close");
        browser.see(".outcome", "Known, without a row");
        assertThat(usage.stored()).containsExactly(1, 1500);
        GATEWAY.release(usage.table());
    }

    @Test
    void aKeyIsChangedOnlyAfterItsConsequenceIsShownAndCanBeSearchedForNull() {
        String table = newTable("(id UInt8, coupon Nullable(String)) ENGINE = MergeTree ORDER BY id");
        GATEWAY.guard(table, "id");
        GATEWAY.insert(table, "CSV", "44,\\N\n").orFail();
        open("tables/" + table + "/settings");

        browser.click("Forever");
        browser.click("Review changes…");
        browser.see("dialog", "stays known after its row is deleted");
        browser.press(Keys.ESCAPE);
        browser.click("Change key…");
        browser.click("coupon");
        browser.click("Check this key");
        browser.confirm("Change key…", "which rows count as duplicates");
        browser.click("Key search");
        browser.click("NULL");
        browser.type("id", "44" + Keys.ENTER);
        browser.see(".outcome", "Known", "44 NULL");
        browser.type("id", "300" + Keys.ENTER);
        browser.see("#key-search", "Key column 'id' of type UInt8 cannot hold");

        assertThat(GATEWAY.status(table).getString("remember")).isEqualTo("stored");
        GATEWAY.release(table);
    }

    @Test
    @Tag("long")
    void aKeyThatIsRememberedForeverCanBeForgotten() {
        String table = newTable("(id String) ENGINE = MergeTree ORDER BY id");
        GATEWAY.guard(table, "id");
        GATEWAY.insert(table, "CSV", "a\nb\n").orFail();
        open("tables/" + table + "/settings");
        browser.click("Forever");
        browser.confirm("Review changes…", "stays known after its row is deleted");
        browser.see("#toast", "is changed");
        GATEWAY.query("DELETE FROM " + table + " WHERE id = 'a'");

        browser.click("Key search");
        browser.click("Several");
        browser.type("keys", "a\nb\nc");
        browser.click("Search");
        browser.see(".outcome", "Known, without a row", "Another row with this key is dropped", "Not known");
        browser.confirm("Forget…", "Forget 1 key?", "counts it twice");
        browser.see("#toast", "1 key forgotten");

        GATEWAY.insert(table, "CSV", "a\nb\n").orFail();
        assertThat(GATEWAY.query("SELECT id FROM " + table + " ORDER BY id")).isEqualTo("a\nb");
        GATEWAY.release(table);
    }

    @Test
    void problemsComeFirstWithTheirRemediesAndFitAPhone() throws IOException {
        Http source = GATEWAY.http().path("/admin/sources/on-the-page");
        try (var table = new TroubledTable(GATEWAY)) {
            GATEWAY.guard(table.name, "id");
            table.raiseDoubt();
            source.put(table.sourceWithoutBroker()).orFail();
            source.path("/admin/sources/on-the-page/pause").post("").orFail();
            for (int i = 0; i < 3; i++) {
                GATEWAY.insert(table.name, "JSONEachRow", "{\"id\": \"<b>cut");
            }
            browser.resize(360);
            open("sources/on-the-page");
            browser.see("#attention", "The source is paused");
            browser.click("Resume");
            browser.see("#toast", "is resumed");
            assertFitsAPhone();
            source.delete().orFail();

            browser.driver.get(GATEWAY.url() + "/admin/#/tables/" + table.name);
            browser.see(".page-header", "Refusing inserts");
            browser.see("#attention", "Every insert since", table.name + "_view may lack 1 row");
            browser.see("#traffic", "Rows per second");
            assertFitsAPhone();
            table.mendView();
            browser.confirm("Repair…", "Empties the view’s target table");
            browser.see("#toast", "is repaired");
            assertThat(GATEWAY.query("SELECT id FROM " + table.name + "_ids")).isEqualTo("poison-1");

            browser.driver.get(GATEWAY.url() + "/admin/#/");
            browser.see("main > :nth-child(2)", "Every insert since");
            // Other tests may have left more problems than are shown at first.
            browser.driver.executeScript("document.querySelector('#attention > button')?.click()");
            browser.see("#attention", table.name);
            assertFitsAPhone();
        } finally {
            browser.resize(1280);
        }
    }

    @Test
    @Tag("long")
    void deletedRowsThatAreSentAgainADoubtAndAStoppedGuardEachHaveTheirRemedy() throws IOException {
        try (var table = new TroubledTable(GATEWAY)) {
            GATEWAY.guard(table.name, "id");
            GATEWAY.insert(table.name, "CSV", "a\nb\n").orFail();
            table.raiseDoubt();
            GATEWAY.query("DELETE FROM " + table.name + " WHERE id = 'a'");
            assertThat(GATEWAY.insert(table.name, "CSV", "a\n").status()).isEqualTo(409);
            open("tables/" + table.name);

            browser.confirm("Dismiss…", "changes no data");
            browser.see("#toast", "dismissed");
            browser.confirm("Remember forever…", "dropped as a duplicate");
            browser.see(".page-header", "Enforcing");
            GATEWAY.insert(table.name, "CSV", "a\n").orFail();
            browser.click("Recent duplicates");
            browser.confirm("Keep them for 7 days…", table.name + "_duplicates");
            browser.see("#duplicates", "No duplicates are recorded");
            browser.click("Settings");
            browser.click("Run doctor");
            browser.see("dialog", table.name + "_view fills", "checks passed");
            browser.press(Keys.ESCAPE);

            GATEWAY.engine().query("DROP TABLE " + table.name);
            browser.see("#attention", "The guard has stopped", "does not exist");
            browser.click("Guard again");
            browser.see("#toast", "does not exist");
            GATEWAY.engine().query("CREATE TABLE " + table.name + " (id String) ENGINE = MergeTree ORDER BY id");
            browser.see(".page-header", "Enforcing");
        }
    }

    @Test
    @Tag("long")
    void aPrimaryKeyTableIsSearchedByPrefixAndHasAKeyErased() {
        String table = newTable(
                "(tenant STRING, id INT, PRIMARY KEY (tenant, id) NOT ENFORCED) WITH ('bucket.key' = 'tenant')");
        GATEWAY.insert(table, "CSV", "a,1\na,2\nb,3\n").orFail();
        open("tables/" + table + "/keys");

        browser.click("Prefix");
        browser.type("tenant", "a" + Keys.ENTER);

        browser.see(".outcome tbody", "a 1", "a 2");
        assertThat(browser.find(".outcome tbody").getText()).doesNotContain("b 3");

        browser.click("Several");
        browser.type("keys", "{\"tenant\": \"a\", \"id\": 2}");
        browser.click("Search");
        browser.click("Erase…");
        browser.click("I understand");
        browser.click("Erase for good");
        browser.see("dialog", "Erased");
        assertThat(GATEWAY.query("SELECT id FROM " + table + " ORDER BY id")).isEqualTo("1\n3");
        GATEWAY.query("DROP TABLE " + table);
    }

    @Test
    void aPrimaryKeyTableShowsItsRowsAndFollowsItsChangelog() {
        String table = newTable("(id STRING, plan STRING, PRIMARY KEY (id) NOT ENFORCED)");
        GATEWAY.insert(table, "CSV", "a,free\n").orFail();
        open("tables/" + table + "/rows");
        browser.see("#rows", "1 row", "a free");

        browser.click("Changelog");
        browser.see("#changelog", "+I Insert");
        GATEWAY.insert(table, "CSV", "a,team\n").orFail();
        browser.see("#changelog tbody tr", "+U Update", "team");
        browser.click("Key search");
        browser.type("id", "b" + Keys.ENTER);
        browser.confirm("Insert missing…", "other columns are NULL");
        browser.see(".outcome", "Found", "b NULL");
        GATEWAY.query("DROP TABLE " + table);
    }

    @Test
    @Tag("long")
    void aThousandTablesAreFilteredAndSortedByKeyboardAndAnOutageIsShown() {
        String real = newTable("(id String) ENGINE = MergeTree ORDER BY id");
        JsonObject model = GATEWAY.guard(real, "id");
        GATEWAY.release(real);
        List<JsonObject> tables = IntStream.range(0, 1000)
                .mapToObj(i -> model.copy()
                        .put("table", "db.t" + i)
                        .put("path", "/admin/tables/db.t" + i)
                        .put("keys", i))
                .toList();
        tables.get(777)
                .put("state", "reading")
                .put("progress", JsonObject.of("rowsRead", 250_000, "rowsExpected", 1_000_000));
        try (var link = FaultyLink.to(GATEWAY.url())) {
            link.always(
                    request -> request.line().startsWith("GET /admin/tables "),
                    Fault.answerWithoutForwarding(
                            200, Map.of(), JsonObject.of("tables", tables).encode()));
            browser.signIn(
                    link.url(),
                    "tables",
                    GATEWAY.engine().user(),
                    GATEWAY.engine().password());
            browser.see("#tables", "1–50 of 1,000");
            browser.see("#tables tbody tr", "db.t777", "Reading keys", "25%");

            browser.click("Keys");
            browser.see("#tables tbody tr", "db.t999");
            browser.press("/", "T777");
            browser.see("#tables tbody tr", "db.t777");
            for (int i = 0;
                    i < 20
                            && !browser.driver
                                    .switchTo()
                                    .activeElement()
                                    .getText()
                                    .equals("db.t777");
                    i++) {
                browser.press(Keys.TAB);
            }
            browser.press(Keys.ENTER);
            browser.see("main", "250,000 of 1,000,000 rows");
            assertThat((Double) browser.driver.executeScript("return document.querySelector('progress').position"))
                    .isEqualTo(0.25);

            link.refuseConnections();
            browser.see("#outage", "The gateway does not answer");
            link.heal();
            browser.see("main:not(.stale)", "db.t777 is not guarded");
        }
    }

    @Test
    void aLoginIsAskedForOnlyWhereOneIsNeeded(@TempDir Path data) throws IOException {
        try (var embedded = new Gateway(GatewayOptions.local(data, null));
                var link = FaultyLink.to(embedded.url())) {
            browser.driver.get(link.url().resolve("/admin/").toString());
            browser.see("main", "is guarded yet");

            link.once("/admin/tables", Fault.answerWithoutForwarding(403, Map.of(), "{\"error\": \"Who are you?\"}"));
            browser.see("#login", "Use your ClickHouse account");
        }
    }

    @Test
    void anotherSiteCanNeitherFrameThePageNorMakeACall() throws IOException {
        byte[] page = ("<iframe src='" + GATEWAY.url() + "/admin/'></iframe><form method=post action='" + GATEWAY.url()
                        + "/admin/tables/a.b/forget?user=owner&password=" + Account.OWNER.password()
                        + "'><button>Go</button></form>")
                .getBytes(UTF_8);
        HttpServer other = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        other.createContext("/", exchange -> {
            exchange.getResponseHeaders().add("Content-Type", "text/html");
            exchange.sendResponseHeaders(200, page.length);
            exchange.getResponseBody().write(page);
            exchange.close();
        });
        other.start();
        try {
            browser.driver.get("http://127.0.0.1:" + other.getAddress().getPort());
            assertThat(browser.errors()).anyMatch(line -> line.contains("frame-ancestors"));
            browser.find("button").click();
            browser.see("html", "Another site's page may not make this call");
            browser.errors();
        } finally {
            other.stop(0);
        }
    }

    private static String newTable(String definition) {
        String table = GATEWAY.engine().newDatabase() + ".t";
        GATEWAY.query("CREATE TABLE " + table + " " + definition);
        return table;
    }

    private static void open(String address) {
        browser.signIn(
                GATEWAY.url(),
                address,
                GATEWAY.engine().user(),
                GATEWAY.engine().password());
    }

    private static void assertFitsAPhone() {
        assertThat((Long) browser.driver.executeScript("return document.documentElement.scrollWidth"))
                .isLessThanOrEqualTo(360);
    }
}
